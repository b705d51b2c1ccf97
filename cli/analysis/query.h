/* All that an input needs to know to add its samples to a profile. */
#pragma once

#include "cli/analysis/filters.h"
#include "cli/analysis/rows.h"
#include "cli/analysis/selection.h"
#include "cli/analysis/split.h"

struct query {
    struct selection selection;
    const char *event; /* which of a foreign file's events or sample types; NULL for its usual one */
    struct split_list splits;
    const struct grouping *grouping; /* NULL if the view needs no code, so that none is read */
    struct filters filters;
    bool keeps_samples;
    bool takes_timeless;         /* kept samples of a pprof file, which has no times, get that of its start */
    unsigned steps;              /* if set, coarse samples will do, given this many slots in the window */
    bool may_be_coarse;          /* coarse data will do, if there is much fine data */
    bool uses_summaries;         /* blocks' summaries are enough, so stacks need not be read */
    const struct trim *sum_trim; /* if set, sums that this trim would drop are not named */
    uint64_t needed_marks;       /* if set, a stack with none of these may be added without its frames */
    bool wants_details, wants_lines, wants_sources, wants_roles;
    bool folds_plumbing;
    const char *unfolded_function; /* if set, it stays even if it is plumbing */
    bool ignores_modules;          /* some input has no modules, so modules are ignored in all */
    bool is_untimed;               /* some input does not measure time, so all are counted in samples */
    bool hides_paths;    /* the result leaves the machine, so a file that has no host is not named by its path */
    bool spans_versions; /* frames must match those of another version or build */
    bool is_compared;    /* it is one side of a diff */
};

/* Sets wants_details and wants_lines as the grouping and the filters need them. */
void query_prepare(struct query *query);

/* Whether it selects or splits by a key of samples. Coarse data has only the heaviest values of those. */
bool query_names_sample_key(const struct query *query);

/* Groups the code into a frame, marks it for the filters, and returns its id. */
uint32_t query_frame(const struct query *query, struct profile *profile, const struct code *code,
                     struct buffer *scratch);

/* Converts a database's tally to the profile's weights. */
static inline struct tally query_weigh(const struct query *query, struct tally tally)
{
    uint64_t amount = kind_is_timed(query->selection.kind) ? tally.count : (uint64_t)tally.weight;
    return query->is_untimed ? (struct tally){tally.count, (int64_t)(amount * UNTIMED_WEIGHT)} : tally;
}

/* The node for a call from `node` to `frame`. That is `node` itself if the grouping merges the two. */
static inline uint32_t query_enter(const struct query *query, struct profile *profile, uint32_t node, uint32_t frame,
                                   bool is_recursion)
{
    enum neighbours neighbours = query->grouping->neighbours;
    /* In a large tree both the node and its hash slot miss the cache, so they are fetched together. */
    if (node + 1 != profile->nodes.count)
        id_map_prefetch(&profile->children, pair_key(node, frame));
    if (profile->nodes.at[node].frame == frame &&
        (neighbours == NEIGHBOURS_MERGE || (neighbours == NEIGHBOURS_MERGE_UNLESS_RECURSION && !is_recursion)))
        return node;
    return profile_child(profile, node, frame);
}
