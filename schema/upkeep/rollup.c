/* Rolls one program's blocks of one slot at a time up into the next tier, so that it can stop whenever it must. */
#include "schema/upkeep/rollup.h"

#include <sys/param.h>

#include "schema/format/tiers.h"
#include "schema/read/reader_state.h"
#include "schema/upkeep/gathering.h"
#include "schema/write/writer_state.h"

struct rollup {
    struct store_writer *writer;
    struct store_reader *reader;
    struct id_map owners; /* by thread */
    struct block block;
    struct gathering gathering;
    struct coarse_block out;
    struct block_parts parts;
    VECTOR(int64_t) sources;
};

static void rollup_cleanup(struct rollup *rollup)
{
    store_reader_cleanup(&rollup->reader);
    id_map_free(&rollup->owners);
    block_cleanup(&rollup->block);
    gathering_cleanup(&rollup->gathering);
    coarse_block_cleanup(&rollup->out);
    vector_free(&rollup->sources);
}

/* A process's threads become one owner, and so do all the brief processes with the same labels. */
static struct error *find_owner(struct rollup *rollup, uint32_t id)
{
    struct owner owner;
    TRY(store_owner(rollup->reader, id, &owner));
    if (owner.process.is_brief)
        owner.thread.process = store_add_process(
            rollup->writer, &(struct process){owner.process.host, owner.process.boot_id, .exec = BRIEF_PROCESSES});
    owner.thread.tid = 0;
    owner.thread.name = owner.thread.program;
    uint32_t merged = store_add_thread(rollup->writer, &owner.thread);
    if (merged)
        id_map_set(&rollup->owners, id, merged);
    return NULL;
}

static struct error *add_block(struct rollup *rollup, sqlite3_stmt *row)
{
    TRY(block_unpack(column_blob(row, 6), column_number(row, 1), &rollup->block));
    vector_each (sample, &rollup->block.samples)
        if ((sample == rollup->block.samples.at || sample->thread != sample[-1].thread) &&
            !id_map_get(&rollup->owners, sample->thread))
            TRY(find_owner(rollup, sample->thread));
    struct block_parts *parts = &rollup->parts;
    vector_push(&rollup->sources, column_number(row, 0));
    parts->sampled = window_join(parts->sampled, (struct window){column_number(row, 2), column_number(row, 3)});
    parts->most_lost += column_number(row, 4);
    return gathering_add(&rollup->gathering, &rollup->block,
                         rollup->block.places.count ? column_blob(row, 5) : reader_of(NULL, 0), &rollup->owners);
}

static struct error *gather(struct rollup *rollup, const struct block_key *key, enum tier tier)
{
    struct database *db = &rollup->writer->db;
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db,
                  "SELECT id, slot_start, since, until, most_lost, summary, data FROM blocks INDEXED BY blocks_to_roll"
                  " WHERE NOT rolled AND tier = ? AND slot_start >= ? AND slot_start < ? AND kind = ? AND program = ?",
                  VALUES(INT(tier - 1), INT(key->slot_start), INT(key->slot_start + tier_slot(tier)), INT(key->kind),
                         TEXT(key->program)));
    while (!gathering_is_full(&rollup->gathering) && sql_next(db, rows))
        TRY(error_wrap(add_block(rollup, rows), "%s is damaged: block %lld", db->path,
                       (long long)column_number(rows, 0)));
    return NULL;
}

static struct error *roll_slot(struct store_writer *store, const struct block_key *key, enum tier tier)
{
    struct database *db = store_transaction(store);
    store_trim_index(store);
    uint32_t marker = store_add_placeholder(store, ORIGIN_MARKER, "", MARKER_SMALL_CALLS);
    scoped(rollup) struct rollup rollup = {
        .writer = store,
        .reader = store_reader_borrow(db),
        .gathering = {.index = &store->places},
        .out = {&store->places, key->slot_start,
                .small_calls = place_index_chain(&store->places, (struct place){marker, 1})},
        .parts = {tier, NO_TIME, 0},
    };
    TRY(gather(&rollup, key, tier));
    if (rollup.gathering.stacks.count && !db->failure) {
        TRY(error_wrap(gathering_merge(&rollup.gathering, &rollup.out, &store->packer, &store->own_sums, &store->sums),
                       "%s is damaged", db->path));
        rollup.parts.most_lost = MAX(rollup.parts.most_lost, rollup.out.most_lost);
        store_write_block(store, key, &rollup.out.builder, &rollup.parts, 0);
    }
    vector_each (id, &rollup.sources)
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
    struct block_key key;
    for (enum tier tier = TIER_FINE + 1; tier <= top; tier++) {
        while (find_due(&store->db, tier, now, &key)) {
            scoped(memory) char *program = (char *)key.program;
            struct error *error = roll_slot(store, &key, tier);
            if (error) {
                error->code = error->code ? error->code : STORE_DAMAGED;
                database_fail(&store->db, error);
            }
            if (clock_now(CLOCK_MONOTONIC) > deadline)
                return false;
        }
    }
    return true;
}
