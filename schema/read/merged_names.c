#include "schema/read/merged_names.h"

#include "common/hash.h"

/* The rows of one part that have the same name. */
struct merged {
    uint32_t row_count;
    size_t first_row;
    struct tally sum, largest; /* of their totals */
    struct tally in_stacks, repeated;
    const struct sample *last_sample;
};

struct merging {
    struct store_reader *store;
    struct summary_cursor cursor;
    struct summary_rows rows;
    struct id_map place_of_name;
    VECTOR(struct merged) names;
    struct id_map seen;           /* the places of the stack at hand */
    struct id_map excess_of_name; /* over all owners: 1 + a place in `excesses` */
    VECTOR(struct tally) excesses;
};

static void merging_cleanup(struct merging *merging)
{
    summary_cursor_cleanup(&merging->cursor);
    vector_free(&merging->rows);
    id_map_free(&merging->place_of_name);
    vector_free(&merging->names);
    id_map_free(&merging->seen);
    id_map_free(&merging->excess_of_name);
    vector_free(&merging->excesses);
}

static bool is_renamed(struct store_reader *store, uint32_t location)
{
    if (!store->renamed_pages.count) {
        id_map_set(&store->renamed_pages, 0, 1); /* no page has this id, so it says that they have been read */
        scoped(rows) sqlite3_stmt *rows = sql_start(
            &store->db, "SELECT id FROM location_pages WHERE module IN (SELECT id FROM modules WHERE renamed)", NULL);
        while (sql_next(&store->db, rows))
            id_map_set(&store->renamed_pages, column_id(rows, 0), 1);
    }
    return id_map_get(&store->renamed_pages, location / PAGE_LOCATIONS);
}

/* Of the outermost frame, which is the one that a renaming can join with another. 0 if it was not renamed. */
static uint64_t name_at(struct store_reader *store, uint32_t id)
{
    struct location location;
    struct function function;
    if (!is_renamed(store, id))
        return 0;
    database_fail(&store->db, store_location(store, id, &location));
    database_fail(&store->db, store_function_name(store, location.frames->function, &function));
    return hash_string(function.name, location.module) | 1;
}

/* Returns whether any two rows have one name. */
static bool read_rows(struct merging *merging, const struct summary_part *part)
{
    bool has_merged = false;
    merging->rows.count = merging->names.count = 0;
    id_map_clear(&merging->place_of_name);
    scoped(error) struct error *malformed = summary_cursor_start(&merging->cursor, part->rows);
    for (struct summary_row row; !malformed && summary_next(&merging->cursor, &row);) {
        vector_push(&merging->rows, row);
        uint64_t name = row.place.frames == 1 ? name_at(merging->store, row.place.location) : 0;
        if (!name)
            continue;
        uint32_t place = id_map_intern(&merging->place_of_name, name, (uint32_t)merging->names.count + 1);
        if (place > merging->names.count)
            vector_push(&merging->names, {.first_row = merging->rows.count - 1});
        struct merged *merged = &merging->names.at[place - 1];
        has_merged |= ++merged->row_count > 1;
        tally_add(&merged->sum, row.total);
        merged->largest = row.total.weight > merged->largest.weight ? row.total : merged->largest;
    }
    return has_merged;
}

bool summary_has_merged_names(struct store_reader *store, const struct summary *summary)
{
    scoped(merging) struct merging merging = {.store = store};
    return read_rows(&merging, &summary->whole);
}

static void count_stack(struct merging *merging, const struct block *block, const struct sample *sample)
{
    id_map_clear(&merging->seen);
    for (uint32_t node = sample->stack; node != NO_NODE; node = block->nodes.at[node].parent) {
        uint32_t location = block_place(block, node).location;
        uint64_t name = name_at(merging->store, location);
        uint32_t place = name ? id_map_get(&merging->place_of_name, name) : 0;
        if (!place || id_map_get(&merging->seen, location))
            continue;
        id_map_set(&merging->seen, location, 1);
        struct merged *merged = &merging->names.at[place - 1];
        tally_add(merged->last_sample == sample ? &merged->repeated : &merged->in_stacks,
                  (struct tally){sample->count, sample->weight});
        merged->last_sample = sample;
    }
}

/* Two places in a stack may have had one name all along, so the total is kept above what is certain. */
static struct tally excess_of(const struct merged *merged)
{
    struct tally total = merged->sum, excess = merged->sum;
    tally_subtract(&total, merged->repeated);
    total = merged->in_stacks.weight > total.weight ? merged->in_stacks : total;
    total = merged->largest.weight > total.weight ? merged->largest : total;
    tally_subtract(&excess, total);
    return merged->row_count > 1 && excess.weight > 0 ? excess : (struct tally){0};
}

/* The samples are in order of owner. Returns the first of the next one. */
static size_t mend_owner(struct merging *merging, const struct block *block, const struct summary_part *part,
                         size_t next)
{
    bool has_merged = read_rows(merging, part);
    for (; next < block->samples.count && block->samples.at[next].thread <= part->thread; next++)
        if (has_merged && block->samples.at[next].thread == part->thread)
            count_stack(merging, block, &block->samples.at[next]);
    id_map_each (slot, &merging->place_of_name) {
        const struct merged *merged = &merging->names.at[slot->id - 1];
        uint32_t place = id_map_intern(&merging->excess_of_name, slot->key, (uint32_t)merging->excesses.count + 1);
        vector_pad(&merging->excesses, place);
        tally_add(&merging->excesses.at[place - 1], excess_of(merged));
        tally_subtract(&merging->rows.at[merged->first_row].total, excess_of(merged));
    }
    return next;
}

void summary_count_merged_once(struct store_reader *store, const struct block *block, struct summary *summary,
                               struct buffer *out)
{
    scoped(merging) struct merging merging = {.store = store};
    scoped(summary_packer) struct summary_packer packer = {0};
    size_t next = 0;
    vector_each (part, &summary->owners) {
        next = mend_owner(&merging, block, part, next);
        summary_pack_owner(&packer, *part, &merging.rows);
    }
    read_rows(&merging, &summary->whole);
    id_map_each (slot, &merging.place_of_name) {
        uint32_t place = id_map_get(&merging.excess_of_name, slot->key);
        if (place)
            tally_subtract(&merging.rows.at[merging.names.at[slot->id - 1].first_row].total,
                           merging.excesses.at[place - 1]);
    }
    summary_pack_whole(&packer, summary->whole, &merging.rows, out);
    summary_parse(reader_of(out->at, out->count), summary);
}
