/* A profile's samples, summed by group and by equal steps of time. */
#pragma once

#include "cli/analysis/rows.h"

/* Step `i` starts at `start + i * step`. */
struct time_grid {
    int64_t start, step;
    uint64_t count;
};

struct timeline {
    struct time_grid grid;
    struct rows groups; /* the innermost ones of --split, heaviest first, trimmed */
    size_t omitted;     /* groups that were trimmed */
    /* A row for each group and step that has samples, in that order. Only these take memory. */
    struct rows points;
    VECTOR(uint32_t) steps;  /* of each point */
    VECTOR(int64_t) weights; /* of each step, with trimmed groups too */
};

/* The least of 1ms, 2ms, 5ms ... 15s, 30s, 1m ... that is at least `least` and a multiple of `unit`; or else `least`.
 */
int64_t round_step(int64_t least, int64_t unit);
/* How far a time is past a multiple of the step on the local clock. */
int64_t time_past_step(int64_t time, int64_t step);
/* Covers the window, from a round local time. */
struct time_grid grid_with_step(struct window window, int64_t step);
/* The finest with a round step and at most this many steps, which must be 2 or more. */
struct time_grid grid_fitted(struct window window, int64_t finest_step, uint64_t count);

static inline int64_t grid_time(const struct time_grid *grid, uint64_t step)
{
    return (int64_t)((uint64_t)grid->start + step * (uint64_t)grid->step);
}

/* Both need the profile's samples. The groups come first, as the width of their names decides the grid. */
void timeline_rank_groups(struct timeline *timeline, const struct profile *profile, const struct trim *trim);
/* Makes one more group of those that were trimmed. */
void timeline_add_rest(struct timeline *timeline, struct profile *profile);
/* Cuts the samples of waits at the steps that they last through. */
void timeline_spread(struct profile *profile, struct time_grid grid);
void timeline_fill(struct timeline *timeline, const struct profile *profile, struct time_grid grid);
void timeline_cleanup(struct timeline *timeline);

/* The heaviest step, with the neighbours that are nearer to it than to the mean. */
struct window timeline_busiest(const struct timeline *timeline);
