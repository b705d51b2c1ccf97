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
    unsigned steps;              /* if set, kept samples may be coarse, with at least so many slots in the window */
    bool may_be_coarse;          /* where the fine data is a lot */
    bool takes_sums;             /* it needs only what a summary has */
    const struct trim *sum_trim; /* if set, the sums that this is sure to leave out need no names */
    bool wants_details, wants_lines;
    bool is_bare;        /* some input knows no modules, so none may use them */
    bool is_untimed;     /* some input weighs no time, so all are counted */
    bool hides_paths;    /* the result leaves the machine, so a file that has no host is not named by its path */
    bool spans_versions; /* frames must match those of another version of a library */
    bool spans_builds;   /* and those of a build made in another folder, from other lines */
};

/* Adds what the grouping and the filters need to what is wanted. */
void query_prepare(struct query *query);

/* The code's frame, with its marks. */
uint32_t query_frame(const struct query *query, struct profile *profile, const struct code *code,
                     struct buffer *scratch);

/* A database's tally, as the profile holds it. */
static inline struct tally query_weigh(const struct query *query, struct tally tally)
{
    uint64_t amount = kind_is_timed(query->selection.kind) ? tally.count : (uint64_t)tally.weight;
    return query->is_untimed ? (struct tally){tally.count, (int64_t)(amount * UNTIMED_WEIGHT)} : tally;
}

/* The node of a frame that `node`'s code calls: `node` itself if the two merge. */
static inline uint32_t query_enter(const struct query *query, struct profile *profile, uint32_t node, uint32_t frame,
                                   bool is_recursion)
{
    enum neighbours neighbours = query->grouping->neighbours;
    /* In a large tree both the node and its slot are out of the cache. */
    if (node + 1 != profile->nodes.count)
        id_map_prefetch(&profile->children, pair_key(node, frame));
    if (profile->nodes.at[node].frame == frame &&
        (neighbours == NEIGHBOURS_MERGE || (neighbours == NEIGHBOURS_MERGE_UNLESS_RECURSION && !is_recursion)))
        return node;
    return profile_child(profile, node, frame);
}
