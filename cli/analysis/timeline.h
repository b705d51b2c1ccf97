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
    VECTOR(uint32_t) steps;  /* the step of each point */
    VECTOR(int64_t) weights; /* the weight of each step, trimmed groups included */
};

/*
 * The shortest round step (1ms, 2ms, 5ms ... 30s, 1m ...) that is at least `least` and a multiple of `unit`. If there
 * is none, it returns `least`.
 */
int64_t round_step(int64_t least, int64_t unit);
/* How far a time is past a multiple of the step on the local clock. */
int64_t time_past_step(int64_t time, int64_t step);
/* A grid that covers the window, and starts at a round local time. */
struct time_grid grid_with_step(struct window window, int64_t step);
/* The finest grid that has a round step and at most `count` steps. `count` must be 2 or more. */
struct time_grid grid_fitted(struct window window, int64_t finest_step, uint64_t count);

static inline int64_t grid_time(const struct time_grid *grid, uint64_t step)
{
    return (int64_t)((uint64_t)grid->start + step * (uint64_t)grid->step);
}

/*
 * Call this before timeline_fill, as the width of the groups' names decides the grid. The profile must have its
 * samples.
 */
void timeline_rank_groups(struct timeline *timeline, const struct profile *profile, const struct trim *trim);
/* Makes one more group of those that were trimmed. */
void timeline_add_rest(struct timeline *timeline, struct profile *profile);
/* Divides a wait that lasts through several steps among those steps. */
void timeline_spread(struct profile *profile, struct time_grid grid);
void timeline_fill(struct timeline *timeline, const struct profile *profile, struct time_grid grid);
void timeline_cleanup(struct timeline *timeline);

/* The heaviest step, and the steps next to it whose weight is nearer to its weight than to the mean. */
struct window timeline_busiest(const struct timeline *timeline);
