/* Stores blocks, and notes which names and threads they keep alive. */
#include "schema/write/writer_state.h"

#include <sys/param.h>

#include "schema/format/location_page.h"

static int64_t use_time(int64_t time)
{
    return time - time % USE_PERIOD;
}

void store_set_time(struct store_writer *store, int64_t now)
{
    if (use_time(now) != use_time(store->now)) {
        id_map_free(&store->used_threads);
        id_table_cleanup(&store->used_pages);
    }
    store->now = now;
}

static inline void use_location(struct store_writer *store, uint32_t location)
{
    uint32_t page = location / PAGE_LOCATIONS;
    if (id_table_get(&store->used_pages, page))
        return;
    *id_table_slot(&store->used_pages, page) = 1;
    sql_run(&store->db,
            "INSERT INTO page_uses VALUES (?1, ?2) ON CONFLICT DO UPDATE SET last_used = max(last_used, ?2)",
            VALUES(INT(page), INT(use_time(store->now))));
}

static void use_thread(struct store_writer *store, uint32_t thread)
{
    if (id_map_get(&store->used_threads, thread))
        return;
    id_map_set(&store->used_threads, thread, 1);
    sql_run(&store->db, "UPDATE threads SET last_used = ?2 WHERE id = ?1 AND last_used < ?2",
            VALUES(INT(thread), INT(use_time(store->now))));
}

static void note_uses(struct store_writer *store, const struct block_builder *builder)
{
    vector_each (sample, &builder->samples)
        if (sample == builder->samples.at || sample->thread != sample[-1].thread)
            use_thread(store, sample->thread);
    vector_each (row, &store->sums.rows)
        use_location(store, row->place.location);
    vector_each (place, &builder->places)
        use_location(store, place->location);
    if (builder->places.count)
        return;
    vector_each (location, &builder->locations)
        use_location(store, *location);
}

int64_t store_write_block(struct store_writer *store, const struct block_key *key, struct block_builder *builder,
                          const struct block_parts *parts, int64_t replaces)
{
    struct database *db = store_transaction(store);
    scoped(vector) struct buffer packed = {0}, summary = {0};
    block_pack(builder, key->slot_start, &packed);
    struct summary_part whole = name_sums_finish(&store->sums, &store->places, 0);
    summary_pack_whole(&store->packer, whole, &store->sums.rows, &summary);
    if (key->slot_start > store->now)
        store_set_time(store, key->slot_start);
    note_uses(store, builder);
    return sql_insert(db, "REPLACE INTO blocks VALUES (nullif(?, 0), ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
                      VALUES(INT(replaces), INT(key->kind), INT(parts->tier), INT(key->slot_start), TEXT(key->program),
                             INT(whole.total.count), INT(whole.total.weight), INT(parts->sampled.since),
                             INT(parts->sampled.until), INT(parts->most_lost), INT(packed.count + summary.count),
                             BLOB(&summary), BLOB(&packed)));
}

static void sum_stacks(struct store_writer *store, const struct block_builder *builder)
{
    scoped(memory) struct tally *tallies = xcalloc(builder->stacks.count, sizeof(*tallies));
    vector_each (sample, &builder->samples)
        tally_add(&tallies[sample->stack], (struct tally){sample->count, sample->weight});
    /* All at once, so that their cache misses overlap. */
    scoped(memory) uint32_t *chains = xcalloc(builder->locations.count, sizeof(*chains));
    for (size_t i = 0; i < builder->locations.count; i++)
        chains[i] = place_index_chain(&store->places, (struct place){builder->locations.at[i], 0});
    vector_each (stack, &builder->stacks)
        if (tallies[stack - builder->stacks.at].count)
            name_sums_add_stack(&store->sums, &store->places, chains + stack->first, stack->depth,
                                tallies[stack - builder->stacks.at]);
}

int64_t store_put_block(struct store_writer *store, const struct block_key *key, struct block_builder *builder,
                        int64_t replaces)
{
    store_transaction(store);
    store_trim_index(store);
    sum_stacks(store, builder);
    struct block_parts parts = {TIER_FINE, NO_TIME, 0};
    vector_each (sample, &builder->samples) {
        int64_t time = sample->time - (sample->time - key->slot_start) % BLOCK_TIME_UNIT;
        parts.sampled = window_join(
            parts.sampled,
            (struct window){time, time + MAX(key->kind == KIND_OFFCPU ? sample->weight : 0, BLOCK_TIME_UNIT)});
    }
    return store_write_block(store, key, builder, &parts, replaces);
}
