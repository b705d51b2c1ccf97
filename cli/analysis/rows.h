/* What every view makes of a profile: rows with a self and a total, trimmed and in order. */
#pragma once

#include "cli/analysis/profile.h"

struct row {
    struct tally self, total;
    uint32_t frame;
    uint32_t node;    /* in a flat view, the node of the row's innermost group */
    uint32_t depth;   /* in a tree; 1 at a root */
    uint32_t omitted; /* if set, the row stands for this many trimmed branches of its node */
    uint32_t folded;  /* how many callers above it were left out of a collapsed chain */
};

struct rows {
    VECTOR_FIELDS(struct row);
};

enum sort_key {
    SORT_SELF,
    SORT_TOTAL,
};

static inline struct tally row_tally(const struct row *row, enum sort_key key)
{
    return key == SORT_SELF ? row->self : row->total;
}

/* Zero sets no bound. */
struct trim {
    enum sort_key sort;
    uint64_t limit, max_depth, min_count;
    double min_percent;
    bool collapses;         /* fold every chain of single calls in a tree */
    bool folds_long_chains; /* fold only long chains, ignoring branches that min_percent trims */
    const bool *shown;      /* if set, says which nodes a tree shows, instead of the bounds */
    const double *order;    /* if set, ranks a tree's nodes, highest first */
};

static inline bool trim_has_bounds(const struct trim *trim)
{
    return trim->limit || trim->min_count || trim->min_percent > 0;
}

bool trim_keeps(const struct trim *trim, const struct profile *profile, struct tally value);

/* Sorts heaviest first. Ties go by the other tally, and then by name. */
void rows_sort(struct row *rows, size_t count, const struct profile *profile, enum sort_key key);
/* Sorts and trims, both by the trim's sort key. */
void rows_rank(struct rows *rows, const struct profile *profile, const struct trim *trim);
/*
 * Keeps the first `count` ranked flat rows. The others are merged into one row for each group and module, which has
 * only their self.
 */
void rows_fold_tail(struct rows *rows, struct profile *profile, size_t count);

/* The views. */

/* A row for each frame of each innermost group. A frame counts once per sample in its total. */
void view_flat(const struct profile *profile, const struct trim *trim, struct rows *out);
/* Like view_flat, but with all groups joined and nothing trimmed. */
void view_flat_whole(const struct profile *profile, enum sort_key sort, struct rows *out);
/* Adds a part of a profile (see take_part) to the rows that view_flat will finish. */
void view_flat_add(const struct profile *profile, struct rows *rows);
/* Adds the last part and the sums, and leaves the rows unranked. */
void view_flat_finish(const struct profile *profile, struct rows *rows);
/* A row for each node at which samples end. */
void view_stacks(const struct profile *profile, const struct trim *trim, struct rows *out);
void view_stacks_unranked(const struct profile *profile, struct rows *out);
/* The nodes depth first. Trims go by total, and the limit keeps the heaviest nodes. */
void view_tree(const struct profile *profile, const struct trim *trim, struct rows *out);
