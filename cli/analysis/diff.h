/* The outer join of two profiles. */
#pragma once

#include "cli/analysis/rows.h"

enum measure {
    MEASURE_RATE,   /* CPU time a second of window: 1 is a whole CPU */
    MEASURE_SHARE,  /* of its side's total */
    MEASURE_AMOUNT, /* weights as they are */
};

/* These are indexed by enum sort_key. */
struct change {
    struct tally base[2];
    double before[2], after[2]; /* in the measure */
    bool is_noise[2];
};

struct changes {
    VECTOR_FIELDS(struct change);
};

struct diff {
    enum measure measure;
    double base_scale, scale;     /* from a weight to the measure */
    bool counts_samples;          /* if not, counts say nothing about noise */
    bool merges_neighbours;       /* its grouping does */
    double folding_slack;         /* how much of a change coarse data may have made */
    struct profile before, after; /* the two sides on one tree, which borrow their frames */
    struct rows rows;             /* with the tallies of the later side */
    struct changes changes;
};

/* Sets the sides. `profile` gains the frames and nodes that only `base` has, and all that follows is about it. */
void diff_join(struct diff *diff, struct profile *base, struct profile *profile);
/* Makes the rows, worst regression first. */
void diff_rank(struct diff *diff, const struct trim *trim, bool as_tree);
/* For the two totals. */
struct change diff_change(const struct diff *diff, const struct row *base, const struct row *row);
void diff_cleanup(struct diff *diff);
