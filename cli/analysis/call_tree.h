/* A profile with what it takes to answer many questions about its tree, and the views that answer them. */
#pragma once

#include "cli/analysis/diff.h"

struct call_tree {
    const struct profile *profile;
    const struct diff *diff; /* NULL if there is no base */
    struct node_links *links;
    struct tally *totals, *base_totals;
    uint64_t *keys; /* of the paths to the nodes, once they are needed */
};

void call_tree_init(struct call_tree *tree, const struct profile *profile, const struct diff *diff);
void call_tree_cleanup(struct call_tree *tree);

/* Where a row lies in a flame graph, as shares of the whole. */
struct box {
    double start, width;
    uint64_t key; /* of its path */
};

struct tree_rows {
    struct rows rows;
    struct changes changes;   /* if there is a base */
    VECTOR(struct box) boxes; /* in a flame graph */
};

void tree_rows_cleanup(struct tree_rows *rows);

/* What some nodes have, on both sides. */
struct node_sum {
    struct row row, base;
};

void node_sum_add(struct node_sum *sum, const struct call_tree *tree, uint32_t node);
void tree_rows_add(struct tree_rows *rows, const struct call_tree *tree, const struct node_sum *sum);

/*
 * The path to the node with that key, or else the root, and all below it; depth first, and heaviest first. The trim's
 * percentage is of that node. With a base, a box is as wide as both sides together, so that what has gone shows too.
 */
void view_flame(struct call_tree *tree, uint64_t zoom, const struct trim *trim, struct tree_rows *out);
/* The first zoom would have to. */
void flame_prepare_zooms(struct call_tree *tree);

/* A row's depth says which it is. */
enum call_role {
    CALL_CALLER,
    CALL_CENTRE,
    CALL_CALLEE
};

/* The frame with that key, between its callers and its callees. A call counts once in a sample. Needs no groups. */
void view_calls(const struct call_tree *tree, uint64_t frame, struct tree_rows *out);
/* One row, for the samples that have a frame which the pattern matches. */
void view_matches(const struct call_tree *tree, const char *pattern, struct tree_rows *out);
