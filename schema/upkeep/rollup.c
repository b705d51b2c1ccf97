/* Rolls one program's blocks of one slot at a time up into the next tier, so that it can stop whenever it must. */
#include "schema/upkeep/rollup.h"

#include <sys/param.h>

#include "schema/format/tiers.h"
#include "schema/migrate/migrate.h"
#include "schema/read/block_summary.h"
#include "schema/read/latest_profiles.h"
#include "schema/read/reader_state.h"
#include "schema/upkeep/coarse_thread.h"
#include "schema/upkeep/expiry.h"
#include "schema/upkeep/gathering.h"
#include "schema/upkeep/metric_rollup.h"
#include "schema/write/label_folding.h"
#include "schema/write/writer_state.h"

struct rollup {
    struct store_writer *writer;
    struct store_reader *reader;
    struct id_map owners;          /* by what the samples give as their thread */
    struct labelled_owners labels; /* before they are folded */
    struct block block;
    struct block_summary summary;
    struct buffer upgraded_data;
    int64_t renamed;
    struct gathering gathering;
    struct coarse_block out;
    struct block_row row;
    VECTOR(struct block_entry) sources, damaged;
    bool is_level;
    struct latest_profiles latest;
};

static void rollup_cleanup(struct rollup *rollup)
{
    store_reader_cleanup(&rollup->reader);
    id_map_free(&rollup->owners);
    labelled_owners_cleanup(&rollup->labels);
    block_cleanup(&rollup->block);
    block_summary_cleanup(&rollup->summary);
    vector_free(&rollup->upgraded_data);
    gathering_cleanup(&rollup->gathering);
    coarse_block_cleanup(&rollup->out);
    vector_free(&rollup->sources);
    vector_free(&rollup->damaged);
    latest_profiles_cleanup(&rollup->latest);
}

static void find_owners(struct rollup *rollup)
{
    const struct labelled_owners *labels = &rollup->block.labels;
    vector_each (owner, &rollup->block.threads) {
        uint32_t thread = coarse_thread(rollup->writer, rollup->reader, &rollup->owners,
                                        labelled_owners_thread(labels, *owner), rollup->is_level);
        if (*owner >= LABELLED_OWNER)
            id_map_set(&rollup->owners, *owner,
                       labelled_owners_add(&rollup->labels, thread, labelled_owners_labels(labels, *owner)));
    }
}

/* These two return false if the block is damaged. */
static bool unpack_block(struct rollup *rollup, sqlite3_stmt *found, struct block_row *row)
{
    struct reader data = column_blob(found, BLOCK_ROW_COLUMN_COUNT + 1);
    *row = block_row_of(found);
    return block_blob_open(&rollup->writer->db, row, BLOCK_DATA, &data, &rollup->upgraded_data) &&
           block_open(data, &rollup->block) && block_unpack(&rollup->block, row->entry.slot_start);
}

static bool add_block(struct rollup *rollup, sqlite3_stmt *found)
{
    struct block_row row;
    if (!unpack_block(rollup, found, &row))
        return false;
    if (rollup->is_level)
        database_fail(&rollup->writer->db,
                      latest_profiles_filter(&rollup->latest, rollup->reader, &rollup->block, row.entry.id));
    struct reader summary = column_blob(found, BLOCK_ROW_COLUMN_COUNT);
    bool has_sums = row.entry.tier != TIER_FINE && !rollup->is_level;
    if (has_sums && !block_summary_read(rollup->reader, &row, summary, rollup->renamed, &rollup->summary))
        return false;
    find_owners(rollup);
    if (!gathering_add(&rollup->gathering, &rollup->block, has_sums ? rollup->summary.packed : reader_of(NULL, 0),
                       &rollup->owners))
        return false;
    rollup->row.sampled = window_join(rollup->row.sampled, row.sampled);
    rollup->row.most_lost += row.most_lost;
    return true;
}

static sqlite3_stmt *select_sources(struct rollup *rollup, const struct block_entry *first, const char *program)
{
    const struct block_entry *to = &rollup->row.entry;
    return sql_start(
        &rollup->writer->db,
        "SELECT " BLOCK_ROW_COLUMNS ", summary, data FROM blocks INDEXED BY blocks_to_roll"
        " WHERE NOT rolled AND tier = ? AND slot_start >= ? AND slot_start < ? AND kind = ? AND program = ?",
        VALUES(INT(first->tier), INT(to->slot_start), INT(to->slot_start + tier_slot(to->tier)), INT(to->kind),
               TEXT(program)));
}

/* Of a level, a slot keeps only each process's last profile. */
static void find_latest_profiles(struct rollup *rollup, const struct block_entry *first, const char *program)
{
    struct database *db = &rollup->writer->db;
    const struct sample_kind *kind = store_kind(rollup->reader, first->kind);
    rollup->is_level = kind && is_level(kind->name);
    if (!rollup->is_level)
        return;
    scoped(rows) sqlite3_stmt *rows = select_sources(rollup, first, program);
    for (struct block_row row; sql_next(db, rows);)
        if (unpack_block(rollup, rows, &row))
            database_fail(db, latest_profiles_note(&rollup->latest, rollup->reader, &rollup->block, row.entry.id));
}

static void gather(struct rollup *rollup, const struct block_entry *first, const char *program)
{
    struct database *db = &rollup->writer->db;
    find_latest_profiles(rollup, first, program);
    scoped(rows) sqlite3_stmt *rows = select_sources(rollup, first, program);
    /* A program's generated names have no bound, so its slot may become several blocks. */
    const struct place_index *places = &rollup->writer->places;
    size_t generated_max = places->generated_count + 2 * generated_module_room();
    while (!gathering_is_full(&rollup->gathering) && rollup->labels.bytes.count < gathered_bytes_max() &&
           places->generated_count < generated_max && sql_next(db, rows)) {
        if (add_block(rollup, rows))
            vector_push(&rollup->sources, block_entry_of(rows));
        else
            vector_push(&rollup->damaged, block_entry_of(rows));
    }
    /* It is not found by what it says of itself. */
    if (!rollup->sources.count && !rollup->damaged.count)
        vector_push(&rollup->damaged, *first);
}

static void fold_gathered_labels(struct rollup *rollup)
{
    if (!rollup->labels.count)
        return;
    scoped(memory) int64_t *weights = xcalloc(rollup->labels.count, sizeof(*weights));
    int64_t total = gathering_weigh_labelled(&rollup->gathering, weights);
    scoped(memory) uint32_t *owners = fold_labels(&rollup->labels, weights, total, &rollup->out.builder.labels);
    gathering_relabel(&rollup->gathering, owners);
}

/* Its samples count as lost from now on. */
static void drop_damaged(struct store_writer *store, const struct block_entry *entry)
{
    struct database *db = &store->db;
    database_note_damage(db, "block %lld", (long long)entry->id);
    sql_run(db, "DELETE FROM blocks WHERE id = ?", VALUES(INT(entry->id)));
    struct window slot = {entry->slot_start, MIN(entry->slot_start, INT64_MAX - DAY) + tier_slot(entry->tier)};
    slots_recount(db, entry->tier, slot);
    row_put(db, TABLE(LOSSES),
            VALUES(INT(slot.since), INT(slot.until), TEXT("their block in the database was damaged"),
                   INT(entry->samples), INT(entry->kind)));
}

static void forget_replaced_profiles(const struct rollup *rollup)
{
    int64_t count = 0;
    vector_each (source, &rollup->sources)
        count += source->samples;
    vector_each (kept, &rollup->out.builder.samples)
        count -= (int64_t)kept->count;
    forget_taken(&rollup->writer->db, count);
}

static void roll_slot(struct store_writer *store, const struct block_entry *first, const char *program)
{
    struct database *db = store_transaction(store);
    uint32_t marker = store_add_placeholder(store, ORIGIN_MARKER, "", MARKER_SMALL_CALLS);
    store_trim_index(store);
    enum tier tier = first->tier + 1;
    int64_t slot_start = slot_floor(MAX(first->slot_start, 0), tier);
    scoped(rollup) struct rollup rollup = {
        .writer = store,
        .reader = store_reader_borrow(db),
        .renamed = tier > TIER_MINUTE ? last_renaming(db) : 0,
        .gathering = {.index = &store->places},
        .out = {&store->places, slot_start,
                .small_calls = place_index_chain(&store->places, (struct place){marker, 1})},
        .row = {{.slot_start = slot_start, .tier = tier, .kind = first->kind}, NO_TIME, 0},
    };
    gather(&rollup, first, program);
    if (rollup.gathering.stacks.count && !db->failure) {
        fold_gathered_labels(&rollup);
        gathering_merge(&rollup.gathering, &rollup.out, &store->packer, &store->own_sums, &store->sums);
        rollup.row.most_lost = MAX(rollup.row.most_lost, rollup.out.most_lost);
        store_write_block(store, rollup.row, program, &rollup.out.builder);
    }
    if (rollup.is_level)
        forget_replaced_profiles(&rollup);
    vector_each (source, &rollup.sources)
        block_mark_rolled(db, source);
    vector_each (entry, &rollup.damaged)
        drop_damaged(store, entry);
}

/* The oldest block that waits for a slot of the tier that has closed. The caller frees its program. */
static char *find_due(struct database *db, enum tier tier, int64_t now, struct block_entry *out)
{
    scoped(rows) sqlite3_stmt *row =
        sql_start(db,
                  "SELECT " BLOCK_ENTRY_COLUMNS " FROM blocks INDEXED BY blocks_to_roll WHERE NOT rolled AND tier = "
                  "? AND slot_start < ? ORDER BY slot_start LIMIT 1",
                  VALUES(INT(tier - 1), INT(slot_floor(now, tier))));
    if (!sql_next(db, row))
        return NULL;
    *out = block_entry_of(row);
    out->tier = tier - 1;
    return xstrdup(column_text(row, BLOCK_PROGRAM_COLUMN));
}

bool roll_up(struct store_writer *store, int64_t now, enum tier top, int64_t deadline)
{
    struct block_entry first;
    for (enum tier tier = TIER_FINE + 1; tier <= top; tier++) {
        for (char *program; (program = find_due(&store->db, tier, now, &first));) {
            roll_slot(store, &first, program);
            free(program);
            if (clock_now(CLOCK_MONOTONIC) > deadline)
                return false;
        }
        while (roll_oldest_metrics(store, tier, now))
            if (clock_now(CLOCK_MONOTONIC) > deadline)
                return false;
    }
    return true;
}
