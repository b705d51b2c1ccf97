#include "cli/analysis/rows.h"

#include "common/radix_sort.h"

bool trim_keeps(const struct trim *trim, const struct profile *profile, struct tally value)
{
    return value.count >= trim->min_count &&
           100 * (double)value.weight >= trim->min_percent * (double)profile->coverage.total.weight;
}

struct order {
    const struct profile *profile;
    enum sort_key key;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct row *a = left, *b = right;
    int by_self = COMPARE(b->self.weight, a->self.weight), by_total = COMPARE(b->total.weight, a->total.weight);
    if (by_self || by_total)
        return by_self && (order->key == SORT_SELF || !by_total) ? by_self : by_total;
    const struct profile_frame *frames = order->profile->frames.at;
    int by_name = strcmp(frames[a->frame].name, frames[b->frame].name);
    return by_name ? by_name : COMPARE(pair_key(a->node, a->frame), pair_key(b->node, b->frame));
}

void rows_sort(struct row *rows, size_t count, const struct profile *profile, enum sort_key key)
{
    if (count > 1)
        qsort_r(rows, count, sizeof(*rows), compare_rows, &(struct order){profile, key});
}

/* Drops the rows that the limit is sure to leave out, so that they need no sorting. */
static void drop_light_rows(struct rows *rows, const struct trim *trim)
{
    scoped(vector) struct keyed_list weights = {0};
    vector_each (row, rows)
        vector_push(&weights, {~(uint64_t)row_tally(row, trim->sort).weight, 0});
    uint64_t least = ~radix_select(&weights, trim->limit - 1).key;
    size_t kept = 0;
    vector_each (row, rows)
        if ((uint64_t)row_tally(row, trim->sort).weight >= least)
            rows->at[kept++] = *row;
    rows->count = kept;
}

void rows_rank(struct rows *rows, const struct profile *profile, const struct trim *trim)
{
    size_t kept = 0;
    vector_each (row, rows)
        if (trim_keeps(trim, profile, row_tally(row, trim->sort)))
            rows->at[kept++] = *row;
    rows->count = kept;
    if (trim->limit && trim->limit < kept)
        drop_light_rows(rows, trim);
    kept = rows->count;
    rows_sort(rows->at, kept, profile, trim->sort);
    rows->count = trim->limit && trim->limit < kept ? trim->limit : kept;
}

void rows_fold_tail(struct rows *rows, struct profile *profile, size_t count)
{
    scoped(id_map) struct id_map places = {0};
    size_t kept = count;
    for (size_t i = count; i < rows->count; i++) {
        struct row row = rows->at[i];
        struct profile_frame rest = {
            .name = "(smaller rows)", .module = profile->frames.at[row.frame].module, .origin = ORIGIN_MARKER};
        uint32_t frame = profile_frame_id(profile, rest);
        uint32_t place = id_map_intern(&places, pair_key(row.node, frame), (uint32_t)kept + 1);
        if (place > kept)
            rows->at[kept++] = (struct row){.frame = frame, .node = row.node};
        tally_add(&rows->at[place - 1].self, row.self);
        tally_add(&rows->at[place - 1].total, row.self);
    }
    rows->count = kept < rows->count ? kept : rows->count;
}
