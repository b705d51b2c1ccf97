#include "cli/analysis/diff.h"

#include <math.h>

#include "common/radix_sort.h"

/* Standard deviations: chance makes a larger change once in a hundred rows. */
#define NOISE_LIMIT 2.58

static void tree_copy_cleanup(struct profile *copy)
{
    vector_free(&copy->nodes);
    vector_free(&copy->stacks);
    vector_free(&copy->sums);
    id_map_free(&copy->sum_places);
}

void diff_cleanup(struct diff *diff)
{
    tree_copy_cleanup(&diff->before);
    tree_copy_cleanup(&diff->after);
    vector_free(&diff->rows);
    vector_free(&diff->changes);
}

static double scale_of(const struct diff *diff, struct profile *profile)
{
    int64_t whole = diff->measure == MEASURE_RATE      ? profile_duration(profile)
                    : diff->measure == MEASURE_SHARE   ? profile->coverage.total.weight
                    : diff->measure == MEASURE_PER_RUN ? profile->coverage.runs
                                                       : 1;
    double unit = diff->measure == MEASURE_RATE && !diff->is_percent ? SECOND : 1;
    return whole > 0 ? unit / (double)whole : 0;
}

/*
 * The variance of a weight, over that weight. A count of samples varies by its square root. An allocation of size s
 * below the period p has a variance of s(p - s), and a larger one has none.
 */
static double dispersion(const struct diff *diff, struct tally tally)
{
    if (!tally.count || tally.weight <= 0)
        return 0;
    double mean = (double)tally.weight / (double)tally.count, period = diff->heap_period;
    return diff->counts_samples ? mean : fmin(period, period * period / 4 / mean);
}

double diff_sampling_variance(const struct diff *diff, struct tally then, struct tally now)
{
    double before = (double)then.weight * diff->base_scale * dispersion(diff, then);
    double after = (double)now.weight * diff->scale * dispersion(diff, now);
    /* A side with no samples gets the variance that it would have if nothing had changed. */
    return (then.count ? before : after) * diff->base_scale + (now.count ? after : before) * diff->scale;
}

static struct change measure_change(const struct diff *diff, const struct row *base, const struct row *row,
                                    double slack)
{
    struct change change = {.base = {base->self, base->total}};
    for (enum sort_key key = SORT_SELF; key <= SORT_TOTAL; key++) {
        struct tally now = row_tally(row, key), then = change.base[key];
        double before = change.before[key] = (double)then.weight * diff->base_scale;
        double after = change.after[key] = (double)now.weight * diff->scale;
        double variance = diff_sampling_variance(diff, then, now);
        change.is_noise[key] = diff_has_noise(diff) && fabs(after - before) <= NOISE_LIMIT * sqrt(variance) + slack;
    }
    return change;
}

bool diff_has_noise(const struct diff *diff)
{
    return diff->counts_samples || diff->heap_period > 0;
}

struct change diff_change(const struct diff *diff, const struct row *base, const struct row *row)
{
    struct change change = measure_change(diff, base, row, diff->folding_slack);
    /*
     * `[small calls]` holds whatever was folded out of its siblings, so a change in it means nothing. Its caller's
     * total is still exact.
     */
    if (frame_is_small_calls(&diff->after.frames.at[row->frame]))
        change.is_noise[SORT_SELF] = change.is_noise[SORT_TOTAL] = true;
    return change;
}

struct change diff_whole_change(const struct diff *diff)
{
    return measure_change(diff, &(struct row){.total = diff->before.coverage.total},
                          &(struct row){.total = diff->after.coverage.total}, 0);
}

/* Whether a tally of `side`, which is the diff's `before` or `after`, passes the bounds. */
static bool passes_bounds(const struct diff *diff, const struct trim *trim, const struct profile *side,
                          struct tally value)
{
    if (!diff->bounds_measure)
        return trim_keeps(trim, side, value);
    double percent = 100 * (double)value.weight * (side == &diff->before ? diff->base_scale : diff->scale);
    /* Rounding must not drop a row that is just at the bound. */
    return value.count >= trim->min_count && percent * (1 + 1e-12) >= trim->min_percent;
}

/* Adds the base's nodes to `profile`. Returns the id that each of them has there. */
static uint32_t *add_base_nodes(const struct profile *base, struct profile *profile)
{
    scoped(memory) uint32_t *frames = xcalloc(base->frames.count, sizeof(*frames));
    uint32_t *joined_ids = xcalloc(base->nodes.count, sizeof(*joined_ids));
    for (size_t id = 1; id < base->nodes.count; id++) {
        struct profile_node node = base->nodes.at[id];
        if (!frames[node.frame])
            frames[node.frame] = profile_frame_id(profile, base->frames.at[node.frame]);
        joined_ids[id] = profile_child(profile, joined_ids[node.parent], frames[node.frame]);
    }
    return joined_ids;
}

/* Copies the profile's nodes without their samples. The copy borrows the frames. */
static struct profile empty_copy_of(const struct profile *profile)
{
    struct profile copy = {.frames = profile->frames, .group_levels = profile->group_levels};
    vector_reserve(&copy.nodes, profile->nodes.count);
    vector_each (node, &profile->nodes)
        vector_push(&copy.nodes, {node->parent, node->frame, 0});
    return copy;
}

struct ranked {
    struct row row;
    struct change change;
};

struct ranking {
    const struct profile *profile;
    enum sort_key key;
};

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    const struct ranking *ranking = context;
    for (unsigned i = 0, key = ranking->key; i < 2; i++, key ^= 1) {
        int order = COMPARE(b->change.after[key] - b->change.before[key], a->change.after[key] - a->change.before[key]);
        if (order)
            return order;
    }
    return strcmp(ranking->profile->frames.at[a->row.frame].name, ranking->profile->frames.at[b->row.frame].name);
}

static void rank_rows(struct diff *diff, void (*make_rows)(const struct profile *, struct rows *),
                      const struct trim *trim)
{
    const struct profile *before = &diff->before, *profile = &diff->after;
    /* Both sides have the same tree, so their rows match one for one. */
    scoped(vector) struct rows base_rows = {0}, rows = {0};
    make_rows(before, &base_rows);
    make_rows(profile, &rows);
    scoped(vector) VECTOR(struct ranked) all = {0};
    for (size_t i = 0; i < rows.count && i < base_rows.count; i++) {
        if (!base_rows.at[i].total.count && !rows.at[i].total.count)
            continue;
        struct change change = diff_change(diff, &base_rows.at[i], &rows.at[i]);
        if (passes_bounds(diff, trim, before, change.base[trim->sort]) ||
            passes_bounds(diff, trim, profile, row_tally(&rows.at[i], trim->sort)))
            vector_push(&all, {rows.at[i], change});
    }
    if (all.count)
        qsort_r(all.at, all.count, sizeof(*all.at), compare_ranked, &(struct ranking){profile, trim->sort});
    for (size_t i = 0; i < all.count && (!trim->limit || i < trim->limit); i++) {
        vector_push(&diff->rows, all.at[i].row);
        vector_push(&diff->changes, all.at[i].change);
    }
}

/* A node's tallies on each side. */
struct sides {
    const struct profile *before, *after;
    struct tally *base_totals, *totals;
};

static void sides_cleanup(struct sides *sides)
{
    free(sides->base_totals);
    free(sides->totals);
}

static struct change change_at(const struct diff *diff, const struct sides *sides, uint32_t node)
{
    return diff_change(diff, &(struct row){profile_self(sides->before, node), .total = sides->base_totals[node]},
                       &(struct row){profile_self(sides->after, node), sides->totals[node],
                                     .frame = sides->after->nodes.at[node].frame});
}

/*
 * Chooses the nodes to show, and fills `order` with each node's change. A node passes the bounds if either side does.
 * The limit keeps the nodes with the largest change at or below them.
 */
static bool *choose_nodes(const struct diff *diff, const struct sides *sides, const struct trim *trim, double *order)
{
    size_t count = sides->after->nodes.count;
    bool *shown = xcalloc(count, sizeof(*shown));
    scoped(memory) double *largest = xcalloc(count, sizeof(*largest));
    scoped(vector) struct keyed_list ranks = {0};
    for (uint32_t node = (uint32_t)count - 1; node != ROOT_NODE; node--) {
        struct change change = change_at(diff, sides, node);
        order[node] = change.after[trim->sort] - change.before[trim->sort];
        largest[node] = fmax(largest[node], fabs(change.after[SORT_TOTAL] - change.before[SORT_TOTAL]));
        double *above = &largest[sides->after->nodes.at[node].parent];
        *above = fmax(*above, largest[node]);
        shown[node] =
            (sides->base_totals[node].count && passes_bounds(diff, trim, sides->before, sides->base_totals[node])) ||
            (sides->totals[node].count && passes_bounds(diff, trim, sides->after, sides->totals[node]));
    }
    for (uint32_t node = 1; trim->limit && node < count; node++)
        if (shown[node])
            vector_push(&ranks, {heaviest_first(largest[node]), node});
    if (ranks.count > trim->limit) {
        uint64_t last = radix_select(&ranks, trim->limit - 1).value;
        for (uint32_t node = 1; node < count; node++)
            shown[node] &= largest[node] > largest[last] || (largest[node] == largest[last] && node <= last);
    }
    return shown;
}

static void diff_tree(struct diff *diff, const struct profile *before, const struct profile *profile,
                      const struct trim *trim)
{
    scoped(sides) struct sides sides = {before, profile, profile_totals(before), profile_totals(profile)};
    scoped(memory) double *order = xcalloc(profile->nodes.count, sizeof(*order));
    scoped(memory) bool *shown = choose_nodes(diff, &sides, trim, order);
    struct trim chosen = *trim;
    chosen.order = order;
    chosen.shown = shown;
    chosen.limit = 0;
    /* A chain of single calls is folded only if neither side branches there. */
    scoped(tree_copy) struct profile both = empty_copy_of(profile);
    vector_each (stack, &before->stacks)
        profile_add(&both, stack->node, stack->self);
    vector_each (stack, &profile->stacks)
        profile_add(&both, stack->node, stack->self);
    view_tree(&both, &chosen, &diff->rows);

    scoped(memory) struct node_links *links = profile_links(profile);
    scoped(memory) uint32_t *depths = profile_depths(profile);
    vector_each (row, &diff->rows) {
        if (!row->omitted) {
            row->self = profile_self(profile, row->node);
            row->total = sides.totals[row->node];
            vector_push(&diff->changes, change_at(diff, &sides, row->node));
            continue;
        }
        struct row base = {0};
        row->total = base.total;
        for (uint32_t child = links[row->node].first_child; child; child = links[child].next_sibling) {
            if (!shown[child] || (trim->max_depth && depths[child] > trim->max_depth + profile->group_levels)) {
                tally_add(&base.total, sides.base_totals[child]);
                tally_add(&row->total, sides.totals[child]);
            }
        }
        vector_push(&diff->changes, diff_change(diff, &base, row));
    }
}

/*
 * Coarse data has some light branches folded into `[small calls]`, and only in some slots. That would look like a
 * change, so a branch that is that light on both sides is folded on both. Returns, for each node, the node that gets
 * its samples.
 */
static uint32_t *fold_alike(const struct diff *diff, const struct profile *base, const uint32_t *joined_ids,
                            struct profile *profile)
{
    size_t count = profile->nodes.count;
    uint32_t *targets = xcalloc(count, sizeof(*targets));
    for (uint32_t node = 0; node < count; node++)
        targets[node] = node;
    if (!base->coverage.folded && !profile->coverage.folded)
        return targets;
    double light = 2 * fmax(base->coverage.most_lost * diff->base_scale, profile->coverage.most_lost * diff->scale);
    scoped(memory) struct tally *base_totals = profile_totals(base), *totals = profile_totals(profile);
    scoped(memory) double *heaviest = xcalloc(count, sizeof(*heaviest));
    scoped(memory) uint32_t *depths = profile_depths(profile);
    for (size_t node = 0; node < base->nodes.count; node++)
        heaviest[joined_ids[node]] = (double)base_totals[node].weight * diff->base_scale;
    uint32_t small_calls =
        profile_frame_id(profile, (struct profile_frame){.name = MARKER_SMALL_CALLS, .origin = ORIGIN_MARKER});
    for (uint32_t node = 1; node < count; node++) {
        uint32_t parent = profile->nodes.at[node].parent;
        if (targets[parent] != parent)
            targets[node] = targets[parent];
        else if (depths[node] > profile->group_levels &&
                 fmax(heaviest[node], (double)totals[node].weight * diff->scale) <= light)
            targets[node] = profile_child(profile, parent, small_calls);
    }
    return targets;
}

/* Gives both sides the same sums in the same order, some of them zero. */
static void join_sums(const struct profile *base, const uint32_t *joined_ids, struct profile *before,
                      struct profile *profile)
{
    vector_each (sum, &profile->sums)
        profile_add_sum(before, (struct profile_sum){sum->group, .frame = sum->frame});
    vector_each (sum, &base->sums) {
        uint32_t group = joined_ids[sum->group], frame = profile_frame_id(profile, base->frames.at[sum->frame]);
        profile_add_sum(before, (struct profile_sum){group, frame, sum->self, sum->total});
        profile_add_sum(profile, (struct profile_sum){group, .frame = frame});
    }
}

/*
 * How much weight folding may have taken from one row. If the grouping merges calls, as --by module does, all the
 * folded samples may have belonged to one row.
 */
static double folding_slack(const struct diff *diff, const struct coverage *coverage)
{
    if (!coverage->folded)
        return 0;
    return diff->merges_neighbours
               ? (double)coverage->total.weight * (double)coverage->folded / (double)coverage->selected
               : coverage->most_lost;
}

static bool were_sampled_together(const struct coverage *a, const struct coverage *b)
{
    vector_each (one, &a->sampled)
        vector_each (other, &b->sampled)
            if (one->since < other->until && other->since < one->until)
                return true;
    return false;
}

void diff_join(struct diff *diff, struct profile *base, struct profile *profile)
{
    diff->base_scale = scale_of(diff, base);
    diff->scale = scale_of(diff, profile);
    diff->folding_slack = fmax(folding_slack(diff, &base->coverage) * diff->base_scale,
                               folding_slack(diff, &profile->coverage) * diff->scale);
    scoped(memory) uint32_t *joined_ids = add_base_nodes(base, profile);
    scoped(memory) uint32_t *targets = fold_alike(diff, base, joined_ids, profile);
    struct profile *before = &diff->before, *after = &diff->after;
    *before = empty_copy_of(profile);
    *after = empty_copy_of(profile);
    join_sums(base, joined_ids, before, profile);
    vector_each (stack, &base->stacks)
        profile_add(before, targets[joined_ids[stack->node]], stack->self);
    vector_each (stack, &profile->stacks)
        profile_add(after, targets[stack->node], stack->self);
    vector_each (sum, &profile->sums)
        profile_add_sum(after, *sum);
    profile_merge_spellings(profile, base);
    profile_use_spellings(profile);
    before->frames = after->frames = profile->frames;
    before->coverage.total = base->coverage.total;
    after->coverage.total = profile->coverage.total;
    diff->ran_together = were_sampled_together(&base->coverage, &profile->coverage);
    before->coverage.runs = base->coverage.runs;
    after->coverage.runs = profile->coverage.runs;
}

void diff_rank(struct diff *diff, const struct trim *trim, bool as_tree)
{
    if (as_tree)
        diff_tree(diff, &diff->before, &diff->after, trim);
    else
        rank_rows(diff, view_flat_finish, trim);
}

/* An outer group has no samples of its own, so its row is dropped. */
static void list_nodes(const struct profile *profile, struct rows *out)
{
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        struct tally self = profile_self(profile, node);
        vector_push(out, {.self = self, .total = self, .frame = profile->nodes.at[node].frame, .node = node});
    }
}

void diff_rank_groups(struct diff *diff, const struct trim *trim)
{
    /* Coarse data folds only code. */
    diff->folding_slack = 0;
    rank_rows(diff, list_nodes, trim);
}
