#include "cli/analysis/call_tree.h"

struct calls {
    const struct call_tree *tree;
    struct id_map places;
    VECTOR(struct node_sum) sums;
};

static void calls_cleanup(struct calls *calls)
{
    id_map_free(&calls->places);
    vector_free(&calls->sums);
}

/* Whether the same frame, or with `with_caller` the same call, lies nearer to the root. */
static bool recurs(const struct profile_node *nodes, uint32_t node, bool with_caller)
{
    uint32_t frame = nodes[node].frame, caller = nodes[nodes[node].parent].frame;
    while ((node = nodes[node].parent) != ROOT_NODE)
        if (nodes[node].frame == frame && (!with_caller || nodes[nodes[node].parent].frame == caller))
            return true;
    return false;
}

static void add(struct calls *calls, enum call_role role, uint32_t frame, uint32_t node)
{
    if (!frame || recurs(calls->tree->profile->nodes.at, node, role != CALL_CENTRE))
        return;
    uint32_t place = id_map_intern(&calls->places, pair_key(role, frame), (uint32_t)calls->sums.count + 1);
    if (place > calls->sums.count)
        vector_push(&calls->sums, {.row = {.frame = frame, .depth = role}});
    node_sum_add(&calls->sums.at[place - 1], calls->tree, node);
}

static int compare_calls(const void *left, const void *right)
{
    const struct row *a = &((const struct node_sum *)left)->row, *b = &((const struct node_sum *)right)->row;
    if (a->depth != b->depth)
        return COMPARE(a->depth, b->depth);
    return a->total.weight != b->total.weight ? COMPARE(b->total.weight, a->total.weight) : COMPARE(a->frame, b->frame);
}

/* If no frame has the key, the same code in another version of its module will do. */
static uint64_t nearest_key(const struct profile *profile, uint64_t wanted)
{
    uint64_t nearest = wanted;
    for (size_t id = 1; id < profile->frames.count; id++) {
        uint64_t key = frame_key(&profile->frames.at[id]);
        if (key == wanted)
            return key;
        nearest = key / KEY_VERSIONS == wanted / KEY_VERSIONS ? key : nearest;
    }
    return nearest;
}

void view_calls(const struct call_tree *tree, uint64_t key, struct tree_rows *out)
{
    const struct profile *profile = tree->profile;
    key = nearest_key(profile, key);
    scoped(memory) bool *is_centre = xcalloc(profile->frames.count, sizeof(*is_centre));
    for (size_t id = 1; id < profile->frames.count; id++)
        is_centre[id] = frame_key(&profile->frames.at[id]) == key;
    scoped(calls) struct calls calls = {.tree = tree};
    const struct profile_node *nodes = profile->nodes.at;
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        if (!is_centre[nodes[node].frame])
            continue;
        add(&calls, CALL_CALLER, nodes[nodes[node].parent].frame, node);
        add(&calls, CALL_CENTRE, nodes[node].frame, node);
        for (uint32_t child = tree->links[node].first_child; child; child = tree->links[child].next_sibling)
            add(&calls, CALL_CALLEE, nodes[child].frame, child);
    }
    vector_sort(&calls.sums, compare_calls);
    vector_each (sum, &calls.sums)
        tree_rows_add(out, tree, sum);
}
