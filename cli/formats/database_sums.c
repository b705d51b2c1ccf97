#include "cli/formats/database_sums.h"

#include <math.h>
#include <sys/param.h>

#include "common/radix_sort.h"
#include "schema/format/location_page.h"

void place_sums_cleanup(struct place_sums *sums)
{
    vector_free(&sums->sums);
    id_table_cleanup(&sums->of_location);
    id_map_free(&sums->of_group);
    summary_cursor_cleanup(&sums->cursor);
}

static inline struct place_sum *sum_of(struct place_sums *sums, uint32_t group, struct place place)
{
    uint32_t fresh = (uint32_t)sums->sums.count;
    uint32_t id = group == ROOT_NODE ? id_table_get(&sums->of_location, place.location)
                                     : id_map_intern(&sums->of_group, pair_key(group, place.location), fresh);
    if (!id)
        id = *id_table_slot(&sums->of_location, place.location) = fresh;
    while (id != fresh && sums->sums.at[id].frames != place.frames) {
        uint32_t *next = &sums->sums.at[id].next;
        id = *next = *next ? *next : fresh;
    }
    if (id == fresh)
        vector_push(&sums->sums, {.frames = place.frames});
    return &sums->sums.at[id];
}

struct error *place_sums_add(struct place_sums *sums, uint32_t group, const struct summary_part *part)
{
    vector_pad(&sums->sums, 1);
    tally_add(&sums->total, part->total);
    TRY(summary_cursor_start(&sums->cursor, part->rows));
    struct summary_cursor cursor = sums->cursor;
    for (struct summary_row row; summary_next(&cursor, &row);) {
        struct place_sum *sum = sum_of(sums, group, row.place);
        tally_add(&sum->self, row.self);
        tally_add(&sum->total, row.total);
    }
    return NULL;
}

static struct tally ranked_tally(const struct place_sum *sum, const struct trim *trim)
{
    return trim->sort == SORT_SELF ? sum->self : sum->total;
}

/* The weight of the last row that the limit lets through, or less. */
static int64_t weight_at_limit(const struct place_sums *sums, const struct trim *trim, const struct id_map *ambiguous)
{
    scoped(vector) struct keyed_list heaviest = {0};
    int64_t least = 0;
    id_table_each (location, first, &sums->of_location) {
        for (uint32_t id = first; id; id = sums->sums.at[id].next) {
            const struct place_sum *sum = &sums->sums.at[id];
            if (ranked_tally(sum, trim).weight <= least || id_map_get(ambiguous, location / PAGE_LOCATIONS) ||
                ranked_tally(sum, trim).count < trim->min_count)
                continue;
            vector_push(&heaviest, {~(uint64_t)ranked_tally(sum, trim).weight, 0});
            if (heaviest.count / 2 > trim->limit) {
                radix_sort(&heaviest);
                heaviest.count = trim->limit;
                least = (int64_t)~vector_last(&heaviest)->key;
            }
        }
    }
    radix_sort(&heaviest);
    return heaviest.count < trim->limit ? 0 : (int64_t)~heaviest.at[trim->limit - 1].key;
}

/*
 * A sum that is lighter than this is in no row that is shown, even if every sample that came without a summary adds to
 * it.
 */
static int64_t least_shown(const struct place_sums *sums, const struct trim *trim, const struct id_map *ambiguous,
                           const struct profile *profile)
{
    int64_t total = profile->coverage.total.weight;
    int64_t least = (int64_t)fmin(trim->min_percent / 100 * (double)total * 0.999, (double)INT64_MAX / 2);
    if (trim->limit)
        least = MAX(least, weight_at_limit(sums, trim, ambiguous));
    return (int64_t)((uint64_t)least - ((uint64_t)total - (uint64_t)sums->total.weight));
}

static struct error *name_sum(struct frame_cache *frames, uint32_t group, uint32_t location,
                              const struct place_sum *sum)
{
    uint32_t frame = 0;
    TRY(frame_cache_last_frame(frames, (struct place){location, sum->frames}, &frame));
    profile_add_sum(frames->profile, (struct profile_sum){group, frame, query_weigh(frames->query, sum->self),
                                                          query_weigh(frames->query, sum->total)});
    return NULL;
}

struct error *place_sums_name(const struct place_sums *sums, struct frame_cache *frames)
{
    const struct trim *trim = frames->query->sum_trim;
    scoped(id_map) struct id_map ambiguous = {0};
    int64_t least = 0;
    if (trim && (trim->limit || trim->min_percent > 0) && sums->sums.count) {
        TRY(store_list_ambiguous_pages(frames->store, &ambiguous));
        least = least_shown(sums, trim, &ambiguous, frames->profile);
    }
    id_table_each (location, first, &sums->of_location)
        for (uint32_t id = first; id; id = sums->sums.at[id].next)
            if (least <= 0 || ranked_tally(&sums->sums.at[id], trim).weight >= least ||
                id_map_get(&ambiguous, location / PAGE_LOCATIONS))
                TRY(name_sum(frames, ROOT_NODE, location, &sums->sums.at[id]));
    id_map_each (slot, &sums->of_group)
        for (uint32_t id = slot->id; id; id = sums->sums.at[id].next)
            TRY(name_sum(frames, (uint32_t)(slot->key >> 32), (uint32_t)slot->key, &sums->sums.at[id]));
    return NULL;
}
