/* Rolls one program's blocks of one slot at a time up into the next tier, so that it can stop whenever it must. */
#include <sys/param.h>

#include "schema/coarse_tree.h"
#include "schema/reader_state.h"
#include "schema/tiers.h"
#include "schema/writer_state.h"

/* Past these, a slot gets a second block and the names read so far are let go. They bound a rollup's memory. */
enum {
    TREE_NODES_MAX = 200000,
    PLACES_MAX = 60000
};

struct rollup {
    struct store_writer *writer;
    struct place_index index;
    struct id_map owners; /* by thread */
    struct block block;
    struct summary summary;
};

static void rollup_cleanup(struct rollup *rollup)
{
    store_reader_cleanup(&rollup->index.store);
    place_index_cleanup(&rollup->index);
    id_map_free(&rollup->owners);
    block_cleanup(&rollup->block);
    summary_cleanup(&rollup->summary);
    *rollup = (struct rollup){.writer = rollup->writer};
}

static struct error *rollup_start(struct rollup *rollup)
{
    uint32_t marker = store_add_placeholder(rollup->writer, ORIGIN_MARKER, "", MARKER_SMALL_CALLS);
    name_writer_flush(&rollup->writer->names);
    rollup->index.store = store_reader_borrow(&rollup->writer->db);
    return place_index_find(&rollup->index, (struct place){marker, 1}, &rollup->index.small_calls);
}

/* A process's threads become one owner, and so do all the brief processes with the same labels. */
static struct error *find_owner(struct rollup *rollup, uint32_t id)
{
    struct thread thread;
    struct process process;
    TRY(store_thread(rollup->index.store, id, &thread));
    TRY(store_process(rollup->index.store, thread.process, &process));
    if (process.is_brief)
        thread.process = store_add_process(rollup->writer,
                                           &(struct process){process.host, process.boot_id, .exec = BRIEF_PROCESSES});
    thread.tid = 0;
    thread.name = thread.program;
    uint32_t owner = store_add_thread(rollup->writer, &thread);
    if (owner)
        id_map_set(&rollup->owners, id, owner);
    return NULL;
}

static struct error *add_block(struct rollup *rollup, struct coarse_tree *tree, sqlite3_stmt *row)
{
    struct reader summary = column_blob(row, 5);
    TRY(block_unpack(column_blob(row, 6), column_number(row, 1), &rollup->block));
    if (reader_left(&summary))
        TRY(summary_unpack(summary, true, &rollup->summary));
    vector_each (sample, &rollup->block.samples)
        if ((sample == rollup->block.samples.at || sample->thread != sample[-1].thread) &&
            !id_map_get(&rollup->owners, sample->thread))
            TRY(find_owner(rollup, sample->thread));
    return coarse_tree_add(tree, &rollup->block, reader_left(&summary) ? &rollup->summary : NULL, &rollup->owners);
}

static struct error *roll_slot(struct rollup *rollup, const struct block_key *key, enum tier tier)
{
    struct database *db = &rollup->writer->db;
    scoped(coarse_tree) struct coarse_tree tree = {.index = &rollup->index};
    scoped(vector) VECTOR(int64_t) sources = {0};
    scoped(summary) struct summary summary = {0};
    struct coarse_parts parts = {tier, &summary, {INT64_MAX, INT64_MIN}, 0};
    {
        scoped(rows) sqlite3_stmt *rows = sql_start(
            db,
            "SELECT id, slot_start, since, until, most_lost, summary, data FROM blocks INDEXED BY blocks_to_roll"
            " WHERE NOT rolled AND tier = ? AND slot_start >= ? AND slot_start < ? AND kind = ? AND program = ?",
            VALUES(INT(tier - 1), INT(key->slot_start), INT(key->slot_start + tier_slot(tier)), INT(key->kind),
                   TEXT(key->program)));
        while (tree.nodes.count < TREE_NODES_MAX && sql_next(db, rows)) {
            TRY(error_wrap(add_block(rollup, &tree, rows), "%s is damaged: block %lld", db->path,
                           (long long)column_number(rows, 0)));
            vector_push(&sources, column_number(rows, 0));
            parts.sampled = (struct window){MIN(parts.sampled.since, column_number(rows, 2)),
                                            MAX(parts.sampled.until, column_number(rows, 3))};
            parts.most_lost += column_number(rows, 4);
        }
    }
    if (tree.nodes.count && !db->failure) {
        scoped(block_builder) struct block_builder builder = {0};
        coarse_tree_summarise(&tree, &summary);
        int64_t most_lost = coarse_tree_fold(&tree, key->slot_start, &builder);
        parts.most_lost = MAX(parts.most_lost, most_lost);
        store_write_block(rollup->writer, key, &builder, &parts, 0);
    }
    vector_each (id, &sources)
        sql_run(db, "UPDATE blocks SET rolled = 1 WHERE id = ?", VALUES(INT(*id)));
    return NULL;
}

/* The oldest slot of the tier that has closed and has blocks waiting. The caller frees the program. */
static bool find_due(struct database *db, enum tier tier, int64_t now, struct block_key *key)
{
    scoped(rows) sqlite3_stmt *row =
        sql_start(db,
                  "SELECT kind, slot_start, program FROM blocks INDEXED BY blocks_to_roll WHERE NOT rolled AND tier = "
                  "? AND slot_start < ? ORDER BY slot_start LIMIT 1",
                  VALUES(INT(tier - 1), INT(slot_floor(now, tier))));
    if (!sql_next(db, row))
        return false;
    *key = (struct block_key){column_id(row, 0), slot_floor(column_number(row, 1), tier), xstrdup(column_text(row, 2))};
    return true;
}

bool roll_up(struct store_writer *store, int64_t now, enum tier top, int64_t deadline)
{
    scoped(rollup) struct rollup rollup = {.writer = store};
    struct block_key key;
    for (enum tier tier = TIER_FINE + 1; tier <= top; tier++) {
        while (find_due(&store->db, tier, now, &key)) {
            scoped(memory) char *program = (char *)key.program;
            store_transaction(store);
            if (rollup.index.places.count > PLACES_MAX)
                rollup_cleanup(&rollup);
            struct error *error = rollup.index.store ? NULL : rollup_start(&rollup);
            if (error || (error = roll_slot(&rollup, &key, tier)))
                database_fail(&store->db, error);
            if (clock_now(CLOCK_MONOTONIC) > deadline)
                return false;
        }
    }
    return true;
}
