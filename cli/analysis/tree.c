#include "cli/analysis/rows.h"

struct tree {
    const struct profile *profile;
    const struct trim *trim;
    const struct node_links *links;
    const struct tally *totals;
    uint32_t last_in_limit; /* the lightest node that the limit lets in, or 0 for all */
    struct rows waiting;    /* a stack: the next row is the last */
};

/* A parent comes before its children in this order, so any start of it is a tree. */
static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct tally *totals = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return totals[a].weight != totals[b].weight ? COMPARE(totals[b].weight, totals[a].weight) : COMPARE(a, b);
}

static bool passes_bounds(const struct tree *tree, uint32_t node, uint32_t depth)
{
    const struct trim *trim = tree->trim;
    return (!trim->max_depth || depth <= trim->max_depth + tree->profile->group_levels) &&
           trim_keeps(trim, tree->profile, tree->totals[node]);
}

static uint32_t find_last_in_limit(const struct tree *tree)
{
    scoped(memory) uint32_t *depths = profile_depths(tree->profile);
    scoped(vector) VECTOR(uint32_t) nodes = {0};
    for (uint32_t node = 1; node < tree->profile->nodes.count; node++)
        if (passes_bounds(tree, node, depths[node]))
            vector_push(&nodes, node);
    if (nodes.count <= tree->trim->limit)
        return 0;
    qsort_r(nodes.at, nodes.count, sizeof(*nodes.at), compare_nodes, (void *)tree->totals);
    return nodes.at[tree->trim->limit - 1];
}

static bool is_shown(const struct tree *tree, uint32_t node, uint32_t depth)
{
    return passes_bounds(tree, node, depth) &&
           (!tree->last_in_limit || compare_nodes(&node, &tree->last_in_limit, (void *)tree->totals) <= 0);
}

static void reverse(struct row *rows, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct row swapped = rows[i];
        rows[i] = rows[count - 1 - i];
        rows[count - 1 - i] = swapped;
    }
}

static void queue_children(struct tree *tree, uint32_t parent, uint32_t depth)
{
    const struct profile *profile = tree->profile;
    struct rows *waiting = &tree->waiting;
    size_t start = waiting->count;
    struct row rest = {.depth = depth};
    for (uint32_t node = tree->links[parent].first_child; node; node = tree->links[node].next_sibling) {
        if (is_shown(tree, node, depth)) {
            vector_push(waiting, {.self = profile_self(profile, node),
                                  .total = tree->totals[node],
                                  .frame = profile->nodes.at[node].frame,
                                  .node = node,
                                  .depth = depth});
        } else {
            tally_add(&rest.total, tree->totals[node]);
            rest.omitted++;
        }
    }
    rows_sort(waiting->at + start, waiting->count - start, profile, tree->trim->sort);
    if (rest.omitted)
        vector_push(waiting, rest);
    reverse(waiting->at + start, waiting->count - start);
}

void view_tree(const struct profile *profile, const struct trim *trim, struct rows *out)
{
    scoped(memory) struct node_links *links = profile_links(profile);
    scoped(memory) struct tally *totals = profile_totals(profile);
    struct tree tree = {.profile = profile, .trim = trim, .links = links, .totals = totals};
    if (trim->limit)
        tree.last_in_limit = find_last_in_limit(&tree);
    vector_reserve(&tree.waiting, 1);
    queue_children(&tree, ROOT_NODE, 1);
    while (tree.waiting.count) {
        struct row row = tree.waiting.at[--tree.waiting.count];
        vector_push(out, row);
        if (!row.omitted)
            queue_children(&tree, row.node, row.depth + 1);
    }
    vector_free(&tree.waiting);
}
