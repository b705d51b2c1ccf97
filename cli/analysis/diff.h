/* Compares two profiles by joining them into one tree that has the nodes of both. */
#pragma once

#include "cli/analysis/rows.h"

enum measure {
    MEASURE_RATE,    /* for each second that was sampled; for a timed kind, 1 is a whole CPU or thread */
    MEASURE_SHARE,   /* a share of that side's total */
    MEASURE_AMOUNT,  /* weights as they are */
    MEASURE_PER_RUN, /* for each run of a recorded command */
};

/* How one row differs between the sides. The arrays are indexed by enum sort_key. */
struct change {
    struct tally base[2];
    double before[2], after[2]; /* in the diff's measure */
    bool is_noise[2];
};

struct changes {
    VECTOR_FIELDS(struct change);
};

/* The moment that divides the two sides. */
struct diff_moment {
    int64_t time;
    const char *description; /* plain text; NULL if the sides were chosen in another way */
};

struct diff {
    struct diff_moment moment;
    enum measure measure;
    double base_scale, scale;     /* they turn a weight into the measure */
    bool is_percent;              /* the measure is a fraction of a whole, and not a weight */
    bool ran_together;            /* the two sides were sampled at the same time */
    bool bounds_measure;          /* --min-percent is of that whole, and not of a side's total */
    bool counts_samples;          /* if not, counts say nothing about noise */
    double heap_period;           /* the weight for which one sample of a heap was taken; 0 if all were */
    bool merges_neighbours;       /* its grouping merges a caller with its callee */
    double folding_slack;         /* how much of a change coarse data may have made */
    struct profile before, after; /* the two sides on one tree, which borrow their frames */
    struct rows rows;             /* with the tallies of the later side */
    struct changes changes;
};

/*
 * Fills `before` and `after`. `profile` gains the frames and nodes that only `base` has, and the diff's rows use its
 * ids.
 */
void diff_join(struct diff *diff, struct profile *base, struct profile *profile);
/* Makes the rows, worst regression first. */
void diff_rank(struct diff *diff, const struct trim *trim, bool as_tree);
/* The same for profiles that have no code: a row for each innermost group. */
void diff_rank_groups(struct diff *diff, const struct trim *trim);
/* Whether any change can be noise. */
bool diff_has_noise(const struct diff *diff);
/* The variance that sampling gives the change from one tally to another, in the diff's measure. */
double diff_sampling_variance(const struct diff *diff, struct tally then, struct tally now);
/* The change of the total, which folding leaves exact. */
struct change diff_whole_change(const struct diff *diff);
/* The change from one row to another, and whether it is only noise. */
struct change diff_change(const struct diff *diff, const struct row *base, const struct row *row);
void diff_cleanup(struct diff *diff);

static inline bool frame_is_small_calls(const struct profile_frame *frame)
{
    return frame->origin == ORIGIN_MARKER && !strcmp(frame->name, MARKER_SMALL_CALLS);
}
