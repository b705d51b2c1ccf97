/* A profile with its links and totals worked out once, so that many views of its tree are cheap. */
#pragma once

#include "cli/analysis/diff.h"

struct call_tree {
    const struct profile *profile;
    const struct diff *diff; /* NULL if there is no base */
    struct node_links *links;
    struct tally *totals, *base_totals;
    uint64_t *keys; /* a hash of each node's path; made when first needed */
};

void call_tree_init(struct call_tree *tree, const struct profile *profile, const struct diff *diff);
void call_tree_cleanup(struct call_tree *tree);

/* Where a row lies in a flame graph, as shares of the whole. */
struct box {
    double start, width;
    uint64_t key; /* a hash of the path from the root, which a zoom names */
    double calls; /* the width of all its callees, shown or not */
};

struct tree_rows {
    struct rows rows;
    struct changes changes;   /* if there is a base */
    VECTOR(struct box) boxes; /* in a flame graph */
};

void tree_rows_cleanup(struct tree_rows *rows);

/* The summed self and total of some nodes, in the profile and in its base. */
struct node_sum {
    struct row row, base;
};

void node_sum_add(struct node_sum *sum, const struct call_tree *tree, uint32_t node);
void tree_rows_add(struct tree_rows *rows, const struct call_tree *tree, const struct node_sum *sum);

/*
 * Lays out the boxes from the root to the node whose key is `zoom`, and all below that node. Key 0 is the root. Rows
 * come depth first, and heaviest first. The trim's percentage is a share of the zoomed node. With a base, a box is as
 * wide as both sides together, so that code which has gone shows too.
 */
void view_flame(struct call_tree *tree, uint64_t zoom, const struct trim *trim, struct tree_rows *out);
/* Works out the keys ahead of time, so that the first zoom does not wait for them. */
void flame_prepare_zooms(struct call_tree *tree);

/* In view_calls, a row's `depth` holds its role. */
enum call_role {
    CALL_CALLER,
    CALL_CENTRE,
    CALL_CALLEE
};

/*
 * Lists the callers of the frame with that key, the frame itself, and its callees. A call counts once in a sample, even
 * under recursion. The profile must have no groups.
 */
void view_calls(const struct call_tree *tree, uint64_t frame, struct tree_rows *out);
/* One row, for the samples that have a frame which the pattern matches. */
void view_matches(const struct call_tree *tree, const char *pattern, struct tree_rows *out);
