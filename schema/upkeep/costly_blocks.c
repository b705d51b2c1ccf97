#include "schema/upkeep/costly_blocks.h"

#include "schema/migrate/migrate.h"
#include "schema/write/block_shrinking.h"
#include "schema/write/writer_state.h"

enum {
    COSTLY_BLOCK_BYTES = 8 << 10,
    COSTLY_SAMPLE_BYTES = 16,
};

struct stored_block {
    struct block_row row;
    char *program;
    bool is_rolled;
    struct block_builder builder, shrunk;
};

static void stored_block_cleanup(struct stored_block *stored)
{
    free(stored->program);
    block_builder_cleanup(&stored->builder);
    block_builder_cleanup(&stored->shrunk);
}

static void fill_builder(struct block *block, struct block_builder *out)
{
    scoped(memory) uint32_t *stack_of_node = xcalloc(block->nodes.count, sizeof(*stack_of_node)); /* plus 1 */
    vector_each (sample, &block->samples) {
        if (!stack_of_node[sample->stack]) {
            uint32_t path[STACK_DEPTH_MAX], first = STACK_DEPTH_MAX;
            for (uint32_t node = sample->stack; node != NO_NODE; node = block->nodes.at[node].parent)
                path[--first] = block->nodes.at[node].location;
            stack_of_node[sample->stack] = block_add_stack(out, path + first, STACK_DEPTH_MAX - first) + 1;
        }
        vector_push(&out->samples, *sample);
        vector_last(&out->samples)->stack = stack_of_node[sample->stack] - 1;
    }
    out->labels = block->labels;
    block->labels = (struct labelled_owners){0};
}

/* False if it is gone, or damaged. Rollups and queries report that. */
static bool load(struct database *db, int64_t id, struct stored_block *out)
{
    scoped(rows) sqlite3_stmt *row =
        sql_start(db, "SELECT " BLOCK_ROW_COLUMNS ", rolled, data FROM blocks WHERE id = ? AND tier = ?",
                  VALUES(INT(id), INT(TIER_FINE)));
    if (!sql_next(db, row))
        return false;
    out->row = block_row_of(row);
    out->program = xstrdup(column_text(row, BLOCK_PROGRAM_COLUMN));
    out->is_rolled = column_number(row, BLOCK_ROW_COLUMN_COUNT);
    struct reader data = column_blob(row, BLOCK_ROW_COLUMN_COUNT + 1);
    scoped(vector) struct buffer upgraded = {0};
    scoped(block) struct block block = {0};
    if (!block_blob_open(db, &out->row, BLOCK_DATA, &data, &upgraded) || !block_open(data, &block) ||
        !block_unpack(&block, out->row.entry.slot_start))
        return false;
    fill_builder(&block, &out->builder);
    return true;
}

/*
 * SQLite merges pages only when they are two thirds empty, so the room that a row gives up would stay unused.
 * Taking the small rows around it out and putting them back makes it share them out again.
 */
static void repack_around(struct database *db, int64_t id)
{
    sql_run(db, "UPDATE blocks SET id = -id WHERE id BETWEEN ?1 - 12 AND ?1 AND id > 0 AND bytes < 4096",
            VALUES(INT(id)));
    sql_run(db, "UPDATE blocks SET id = -id WHERE id BETWEEN -?1 AND 12 - ?1 AND id < 0", VALUES(INT(id)));
}

static void rewrite(struct store_writer *store, struct stored_block *stored)
{
    store_write_fine_block(store, stored->row, stored->program, &stored->shrunk, UINT64_MAX);
    if (stored->is_rolled)
        block_mark_rolled(&store->db, &stored->row.entry);
    repack_around(&store->db, stored->row.entry.id);
}

bool fold_oldest_labels(struct store_writer *store, uint64_t spared)
{
    struct database *db = &store->db;
    /* The sum runs from the newest, and stops as soon as it is known to be too much. */
    scoped(rows) sqlite3_stmt *rows = sql_start(db, "SELECT bytes FROM labelled_blocks ORDER BY block DESC", NULL);
    uint64_t bytes = 0;
    while (bytes <= spared && sql_next(db, rows))
        bytes += column_id(rows, 0);
    if (bytes <= spared)
        return false;
    int64_t id = sql_run(db, "SELECT min(block) FROM labelled_blocks", NULL);
    scoped(stored_block) struct stored_block stored = {0};
    if (load(db, id, &stored) && shrink_labels(store, &stored.builder, &stored.shrunk))
        rewrite(store, &stored);
    sql_run(db, "DELETE FROM labelled_blocks WHERE block = ?", VALUES(INT(id)));
    return true;
}

bool cut_costliest_stacks(struct store_writer *store, int64_t since)
{
    scoped(vector) VECTOR(int64_t) ids = {0};
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db,
                  "SELECT id FROM blocks INDEXED BY blocks_by_time WHERE tier = ? AND slot_start >= ? AND bytes > ?"
                  " AND bytes > samples * ? ORDER BY bytes DESC LIMIT 8",
                  VALUES(INT(TIER_FINE), INT(since), INT(COSTLY_BLOCK_BYTES), INT(COSTLY_SAMPLE_BYTES)));
    while (sql_next(&store->db, rows))
        vector_push(&ids, column_number(rows, 0));
    vector_each (id, &ids) {
        scoped(stored_block) struct stored_block stored = {0};
        if (load(&store->db, *id, &stored) && shrink_stacks(store, &stored.builder, 0.25, &stored.shrunk)) {
            rewrite(store, &stored);
            return true;
        }
    }
    return false;
}
