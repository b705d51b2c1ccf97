/* Lays out a flame graph. The cost follows the boxes that are shown, not the tree. */
#include <math.h>

#include "cli/analysis/call_tree.h"
#include "common/hash.h"
#include "common/radix_sort.h"

struct placed {
    uint32_t node, depth;
    struct box box;
};

struct layout {
    const struct call_tree *tree;
    const struct trim *trim;
    double whole, least;           /* the root's weight, and the weight that a box must exceed to be shown */
    VECTOR(uint32_t) path;         /* from the node that is zoomed to, up to the root */
    VECTOR(struct placed) waiting; /* a stack: the next box is the last */
};

static void layout_cleanup(struct layout *layout)
{
    vector_free(&layout->path);
    vector_free(&layout->waiting);
}

static uint64_t path_key(uint64_t parent, uint64_t frame)
{
    return hash_step(parent, frame) & KEY_MAX;
}

void flame_prepare_zooms(struct call_tree *tree)
{
    const struct profile *profile = tree->profile;
    if (tree->keys)
        return;
    scoped(memory) uint64_t *frames = xcalloc(profile->frames.count, sizeof(*frames));
    for (size_t id = 0; id < profile->frames.count; id++)
        frames[id] = frame_key(&profile->frames.at[id]);
    tree->keys = xcalloc(profile->nodes.count, sizeof(*tree->keys));
    for (size_t id = 1; id < profile->nodes.count; id++)
        tree->keys[id] = path_key(tree->keys[profile->nodes.at[id].parent], frames[profile->nodes.at[id].frame]);
}

static double weigh_sides(const struct call_tree *tree, struct tally later, struct tally base)
{
    return tree->diff ? (double)later.weight * tree->diff->scale + (double)base.weight * tree->diff->base_scale
                      : (double)later.weight;
}

static double weigh(const struct call_tree *tree, uint32_t node)
{
    return weigh_sides(tree, tree->totals[node], tree->diff ? tree->base_totals[node] : (struct tally){0});
}

static uint32_t find_zoom(struct call_tree *tree, uint64_t key)
{
    if (!key)
        return ROOT_NODE;
    flame_prepare_zooms(tree);
    for (uint32_t node = 1; node < tree->profile->nodes.count; node++)
        if (tree->keys[node] == key && weigh(tree, node) > 0)
            return node;
    return ROOT_NODE;
}

static bool is_shown(const struct layout *layout, uint32_t node)
{
    const struct call_tree *tree = layout->tree;
    return weigh(tree, node) > layout->least &&
           tree->totals[node].count + (tree->diff ? tree->base_totals[node].count : 0) >= layout->trim->min_count;
}

/* Raises the least width until the limit holds. */
static void apply_limit(struct layout *layout)
{
    const struct call_tree *tree = layout->tree;
    scoped(vector) struct keyed_list nodes = {0};
    vector_push(&nodes, {0, *layout->path.at});
    for (size_t i = 0; i < nodes.count; i++)
        for (uint32_t child = tree->links[nodes.at[i].value].first_child; child;
             child = tree->links[child].next_sibling)
            if (is_shown(layout, child))
                vector_push(&nodes, {heaviest_first(weigh(tree, child)), child});
    if (nodes.count - 1 <= layout->trim->limit)
        return;
    double first_left_out = weigh(tree, (uint32_t)radix_select(&nodes, layout->trim->limit + 1).value);
    /* A chain that is as wide as the whole stays, however long. */
    layout->least = fmin(first_left_out, nextafter(weigh(tree, *layout->path.at), 0));
}

static int compare_lightest_first(const void *left, const void *right, void *profile)
{
    const struct placed *a = left, *b = right;
    if (a->box.width != b->box.width)
        return COMPARE(a->box.width, b->box.width);
    int by_name = strcmp(profile_frame_of(profile, b->node)->name, profile_frame_of(profile, a->node)->name);
    return by_name ? by_name : COMPARE(b->box.key, a->box.key);
}

/* Boxes that are too light to show would come last, so leaving them out moves no other box. */
static void queue_children(struct layout *layout, const struct placed *parent)
{
    const struct call_tree *tree = layout->tree;
    size_t first = layout->waiting.count;
    for (uint32_t node = tree->links[parent->node].first_child; node; node = tree->links[node].next_sibling)
        if (is_shown(layout, node))
            vector_push(&layout->waiting,
                        {node,
                         parent->depth + 1,
                         {.width = weigh(tree, node) / layout->whole,
                          .key = path_key(parent->box.key, frame_key(profile_frame_of(tree->profile, node)))}});
    qsort_r(layout->waiting.at + first, layout->waiting.count - first, sizeof(struct placed), compare_lightest_first,
            (void *)tree->profile);
    double start = parent->box.start;
    for (size_t i = layout->waiting.count; i-- > first;) {
        layout->waiting.at[i].box.start = start;
        start += layout->waiting.at[i].box.width;
    }
}

void view_flame(struct call_tree *tree, uint64_t zoom, const struct trim *trim, struct tree_rows *out)
{
    scoped(layout) struct layout layout = {.tree = tree, .trim = trim, .whole = weigh(tree, ROOT_NODE)};
    for (uint32_t node = find_zoom(tree, zoom); node != ROOT_NODE; node = tree->profile->nodes.at[node].parent)
        vector_push(&layout.path, node);
    vector_push(&layout.path, ROOT_NODE);
    layout.least = nextafter(weigh(tree, *layout.path.at) * trim->min_percent / 100, 0);
    if (trim->limit)
        apply_limit(&layout);
    vector_push(&layout.waiting, {ROOT_NODE, 0, {.width = 1}});
    while (layout.waiting.count) {
        struct placed next = layout.waiting.at[--layout.waiting.count];
        if (next.depth < layout.path.count && next.node != layout.path.at[layout.path.count - 1 - next.depth])
            continue;
        struct node_sum sum = {.row = {.frame = tree->profile->nodes.at[next.node].frame, next.node, next.depth}};
        node_sum_add(&sum, tree, next.node);
        tree_rows_add(out, tree, &sum);
        next.box.calls = fmax(next.box.width - weigh_sides(tree, sum.row.self, sum.base.self) / layout.whole, 0);
        vector_push(&out->boxes, next.box);
        queue_children(&layout, &next);
    }
}
