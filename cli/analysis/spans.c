#include "cli/analysis/spans.h"

#include <sys/param.h>

#include "common/radix_sort.h"

enum {
    SORT_BATCH = 1024
};

struct open_call {
    uint32_t node;
    size_t span;
};

struct builder {
    struct spans *spans;
    const struct profile *profile;
    const uint32_t *depths;
    VECTOR(struct open_call) open; /* by level; the root is at 0 */
};

void spans_cleanup(struct spans *spans)
{
    vector_free(&spans->samples);
    vector_free(spans);
}

struct tally span_total(const struct spans *spans, const struct span *span)
{
    const struct span_sample *first = &spans->samples.at[span->first];
    return (struct tally){span->count, (int64_t)((uint64_t)first[span->count].weight_before - first->weight_before)};
}

static void sort_by_thread(const struct profile *profile, struct keyed_list *order)
{
    vector_each (item, order) {
        uint32_t thread = profile->samples.at[item->value].thread;
        item->key = pair_key(profile->frames.at[thread].tid, thread);
    }
    radix_sort(order);
}

static bool is_in_time_order(const struct profile *profile, const struct keyed_list *order)
{
    for (size_t i = 1; i < order->count; i++)
        if (order->at[i].key == order->at[i - 1].key &&
            profile->samples.at[order->at[i].value].time < profile->samples.at[order->at[i - 1].value].time)
            return false;
    return true;
}

/* Only a thread that is in several inputs needs sorting by time. */
static void order_samples(const struct profile *profile, struct keyed_list *order)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        vector_push(order, {0, i});
    sort_by_thread(profile, order);
    if (is_in_time_order(profile, order))
        return;
    vector_each (item, order)
        item->key = (uint64_t)profile->samples.at[item->value].time;
    radix_sort(order);
    sort_by_thread(profile, order);
}

/* Where weights are not times, the median time from a thread's sample to its next stands for the period. */
static uint64_t usual_period(const struct profile *profile, const struct keyed_list *order)
{
    scoped(vector) struct keyed_list gaps = {0};
    for (size_t i = 1; i < order->count; i++) {
        const struct timed_sample *sample = &profile->samples.at[order->at[i].value],
                                  *previous = &profile->samples.at[order->at[i - 1].value];
        if (sample->thread == previous->thread)
            vector_push(&gaps, {(uint64_t)sample->time - (uint64_t)previous->time, 0});
    }
    return gaps.count ? MAX(radix_select(&gaps, (gaps.count - 1) / 2).key, 1) : MICROSECOND;
}

/* Timers jitter, so a gap starts halfway between a sample that is on time and one that was skipped. */
static int64_t end_of(const struct timed_sample *sample, const struct timed_sample *next, uint64_t period)
{
    if (next && next->thread == sample->thread && (uint64_t)next->time - sample->time <= period + period / 2)
        return next->time;
    return (int64_t)(sample->time + period);
}

static void add_samples(struct spans *spans, const struct profile *profile)
{
    scoped(vector) struct keyed_list order = {0};
    order_samples(profile, &order);
    struct span_sample *next_free = vector_extend(&spans->samples, order.count + 1);
    uint64_t weight = 0, usual = profile->coverage.is_untimed ? usual_period(profile, &order) : 0;
    vector_each (item, &order) {
        const struct timed_sample *sample = &profile->samples.at[item->value];
        const struct timed_sample *next = item == vector_last(&order) ? NULL : &profile->samples.at[item[1].value];
        uint32_t node = sample->node == DROPPED_NODE ? ROOT_NODE : sample->node;
        uint64_t period = usual ? usual : (uint64_t)MAX(sample->weight, 1);
        *next_free++ =
            (struct span_sample){{sample->time, end_of(sample, next, period)}, (int64_t)weight, node, sample->thread};
        weight += (uint64_t)sample->weight;
    }
    *next_free = (struct span_sample){.weight_before = (int64_t)weight};
}

static void end_calls(struct builder *builder, uint32_t levels_kept, uint32_t sample)
{
    for (; builder->open.count > levels_kept + 1; builder->open.count--) {
        struct span *span = &builder->spans->at[vector_last(&builder->open)->span];
        span->count = sample - span->first;
    }
}

static void follow_stack(struct builder *builder, uint32_t leaf, uint32_t sample)
{
    const struct profile_node *nodes = builder->profile->nodes.at;
    uint32_t depth = builder->depths[leaf], shared = depth;
    for (uint32_t node = leaf; shared >= builder->open.count || builder->open.at[shared].node != node; shared--)
        node = nodes[node].parent;
    end_calls(builder, shared, sample);
    if (shared == depth)
        return;
    if (shared)
        builder->spans->at[builder->open.at[shared].span].is_leaf = false;
    vector_extend(&builder->open, depth - shared);
    vector_extend(builder->spans, depth - shared);
    size_t span = builder->spans->count;
    for (uint32_t node = leaf, level = depth; level > shared; node = nodes[node].parent, level--) {
        builder->spans->at[--span] = (struct span){sample, 0, nodes[node].frame, level, level == depth};
        builder->open.at[level] = (struct open_call){node, span};
    }
}

static void apply_bounds(struct spans *spans, const struct profile *profile, const struct trim *trim)
{
    size_t kept = 0;
    vector_each (span, spans)
        if ((!trim->max_depth || span->level <= trim->max_depth) && trim_keeps(trim, profile, span_total(spans, span)))
            spans->at[kept++] = *span;
    spans->count = kept;
}

/*
 * There must be more spans than the limit. The list of candidates is sorted and cut each time it doubles, so it stays
 * short.
 */
static void keep_heaviest(struct spans *spans, size_t limit)
{
    scoped(vector) struct keyed_list best = {0};
    uint64_t worst = UINT64_MAX;
    for (size_t i = 0; i < spans->count; i++) {
        uint64_t key = ~(uint64_t)span_total(spans, &spans->at[i]).weight;
        if (key < worst || best.count < limit)
            vector_push(&best, {key, i});
        if (best.count >= 2 * limit + SORT_BATCH || i + 1 == spans->count) {
            /* The sort is stable, so a caller is kept before a callee of the same weight. */
            radix_sort(&best);
            best.count = limit;
            worst = vector_last(&best)->key;
        }
    }
    vector_each (item, &best)
        item->key = item->value;
    radix_sort(&best);
    spans->count = 0;
    vector_each (item, &best)
        spans->at[spans->count++] = spans->at[item->value];
}

void spans_build(struct spans *spans, const struct profile *profile, const struct trim *trim)
{
    add_samples(spans, profile);
    scoped(memory) uint32_t *depths = profile_depths(profile);
    struct builder builder = {.spans = spans, .profile = profile, .depths = depths};
    vector_push(&builder.open, {ROOT_NODE, 0});
    for (uint32_t i = 0; i + 1 < spans->samples.count; i++) {
        const struct span_sample *sample = &spans->samples.at[i];
        follow_stack(&builder, sample->node, i);
        if (sample[1].thread != sample->thread || sample[1].window.since != sample->window.until)
            end_calls(&builder, 0, i + 1);
    }
    vector_free(&builder.open);
    if (trim->max_depth || trim->min_count || trim->min_percent > 0)
        apply_bounds(spans, profile, trim);
    if (trim->limit && trim->limit < spans->count)
        keep_heaviest(spans, trim->limit);
}
