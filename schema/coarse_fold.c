/* Keeps each owner's heaviest nodes. The rest become `[small calls]`, or, if they only give a line, their function. */
#include <math.h>
#include <sys/param.h>

#include "common/radix_sort.h"
#include "schema/coarse_tree.h"

enum {
    NODES_LEAST = 256,
    NODES_MOST = 8192
};

/* An owner with more samples can tell smaller shares apart. */
static size_t node_budget(uint64_t samples)
{
    return (size_t)fmin(NODES_LEAST + 8 * sqrt((double)samples), NODES_MOST);
}

/* By root: the weight that a node must exceed to stay. */
static int64_t *find_thresholds(const struct coarse_tree *tree, const struct tally *totals)
{
    int64_t *thresholds = xcalloc(tree->nodes.count, sizeof(*thresholds));
    scoped(vector) struct keyed_list by_root = {0}, weights = {0};
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        vector_push(&by_root, {tree->nodes.at[id].root, id});
    radix_sort(&by_root);
    vector_each (item, &by_root) {
        vector_push(&weights, {~(uint64_t)totals[item->value].weight, 0});
        if (item < vector_last(&by_root) && item[1].key == item->key)
            continue;
        size_t budget = node_budget(totals[item->key].count);
        if (weights.count > budget)
            thresholds[item->key] = (int64_t)~radix_select(&weights, budget).key;
        thresholds[item->key] = MIN(thresholds[item->key], totals[item->key].weight - 1);
        weights.count = 0;
    }
    return thresholds;
}

struct writing {
    const struct coarse_tree *tree;
    struct block_builder *out;
    int64_t slot_start;
    uint32_t *numbers; /* by place: 1 + its number in the block */
    VECTOR(uint32_t) stack;
};

static void push_place(struct writing *writing, uint32_t place)
{
    if (!writing->numbers[place]) {
        vector_push(&writing->out->places, writing->tree->index->places.at[place - 1].place);
        writing->numbers[place] = (uint32_t)writing->out->places.count;
    }
    vector_push(&writing->stack, writing->numbers[place] - 1);
}

static bool has_lines(const struct coarse_tree *tree, uint32_t node)
{
    return tree->nodes.at[node].parent && !tree->index->places.at[tree->nodes.at[node].place - 1].place.frames;
}

static void write_stack(struct writing *writing, uint32_t node, bool is_folded, struct tally tally)
{
    const struct coarse_tree *tree = writing->tree;
    if (!tally.count)
        return;
    writing->stack.count = 0;
    if (is_folded)
        push_place(writing, tree->index->small_calls);
    /* A node with lines takes the place of its parent, which is the same function without. */
    for (; tree->nodes.at[node].parent;
         node = tree->nodes.at[has_lines(tree, node) ? tree->nodes.at[node].parent : node].parent)
        push_place(writing, tree->nodes.at[node].place);
    uint32_t *stack = writing->stack.at, depth = (uint32_t)writing->stack.count;
    for (uint32_t i = 0; i < depth / 2; i++) {
        uint32_t swapped = stack[i];
        stack[i] = stack[depth - 1 - i];
        stack[depth - 1 - i] = swapped;
    }
    vector_push(&writing->out->samples,
                {writing->slot_start, tally.weight, tree->nodes.at[node].place,
                 block_add_stack(writing->out, stack, MIN(depth, STACK_DEPTH_MAX)), tally.count});
}

int64_t coarse_tree_fold(const struct coarse_tree *tree, int64_t slot_start, struct block_builder *out)
{
    size_t count = tree->nodes.count;
    scoped(memory) struct tally *totals = xcalloc(count, sizeof(*totals)), *own = xcalloc(count, sizeof(*own)),
                                *folded = xcalloc(count, sizeof(*folded));
    for (size_t id = count - 1; id; id--) {
        tally_add(&totals[id], tree->nodes.at[id].self);
        tally_add(&totals[tree->nodes.at[id].parent], totals[id]);
    }
    scoped(memory) int64_t *thresholds = find_thresholds(tree, totals);
    scoped(memory) bool *is_kept = xcalloc(count, sizeof(*is_kept));
    int64_t most_lost = 0;
    for (uint32_t id = 1; id < count; id++) {
        const struct coarse_node *node = &tree->nodes.at[id];
        most_lost += node->parent ? 0 : thresholds[id];
        /* Markers stay, so that the count of incomplete stacks does. */
        is_kept[id] = !node->parent || (is_kept[node->parent] && (totals[id].weight > thresholds[node->root] ||
                                                                  tree->index->places.at[node->place - 1].is_marker));
        if (is_kept[id])
            own[id] = node->self;
        else if (is_kept[node->parent])
            tally_add(has_lines(tree, id) ? &own[node->parent] : &folded[node->parent], totals[id]);
    }
    scoped(memory) uint32_t *numbers = xcalloc(tree->index->places.count + 1, sizeof(*numbers));
    struct writing writing = {tree, out, slot_start, numbers, {0}};
    for (uint32_t id = 1; id < count; id++) {
        write_stack(&writing, id, false, own[id]);
        write_stack(&writing, id, true, folded[id]);
    }
    vector_free(&writing.stack);
    return most_lost;
}
