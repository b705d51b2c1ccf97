/* Keeps each owner's heaviest nodes. The rest become `[small calls]`, or, if they only give a line, their function. */
#include "schema/upkeep/coarse_tree.h"

#include <math.h>
#include <sys/param.h>

#include "common/radix_sort.h"

enum {
    NODES_LEAST = 256,
    NODES_MOST = 8192
};

void coarse_tree_clear(struct coarse_tree *tree)
{
    tree->nodes.count = 0;
    vector_pad(&tree->nodes, 1);
    id_map_free(&tree->children);
}

void coarse_tree_cleanup(struct coarse_tree *tree)
{
    vector_free(&tree->nodes);
    id_map_free(&tree->children);
}

void coarse_block_cleanup(struct coarse_block *block)
{
    block_builder_cleanup(&block->builder);
    id_map_free(&block->numbers);
}

/* The weight that a node must exceed to stay. An owner with more samples can tell smaller shares apart. */
static int64_t find_threshold(const struct tally *totals, size_t count)
{
    size_t budget = (size_t)fmin(NODES_LEAST + 8 * sqrt((double)totals->count), NODES_MOST);
    if (count <= budget)
        return 0;
    /* Most nodes have one sample, and need no sorting. */
    int64_t light = totals->count ? totals->weight / (int64_t)totals->count : 0;
    scoped(vector) struct keyed_list weights = {0};
    for (size_t id = 0; id < count; id++)
        if (totals[id].weight > light)
            vector_push(&weights, {~(uint64_t)totals[id].weight, 0});
    int64_t threshold = weights.count > budget ? (int64_t)~radix_select(&weights, budget).key : light;
    return MIN(threshold, totals->weight - 1);
}

static uint32_t number_of(struct coarse_block *block, uint32_t chain, uint32_t line)
{
    struct place place = chain ? block->index->chains.at[chain].place : (struct place){line, 0};
    uint32_t fresh = (uint32_t)block->builder.places.count + 1;
    uint32_t number = id_map_intern(&block->numbers, pair_key(place.location, place.frames), fresh);
    if (number == fresh)
        vector_push(&block->builder.places, place);
    return number - 1;
}

struct kept_node {
    uint32_t parent, number;
    bool is_line;
    struct tally own, folded;
};

static void write_stack(struct coarse_block *block, const struct kept_node *kept, uint32_t leaf, bool is_folded,
                        uint32_t owner)
{
    struct tally tally = is_folded ? kept[leaf].folded : kept[leaf].own;
    if (!tally.count)
        return;
    uint32_t stack[STACK_DEPTH_MAX], first = STACK_DEPTH_MAX;
    if (is_folded)
        stack[--first] = number_of(block, block->small_calls, 0);
    /* A node with a line takes the place of its parent, which is the same function without. */
    for (uint32_t id = leaf; id && first; id = kept[kept[id].is_line ? kept[id].parent : id].parent)
        stack[--first] = kept[id].number;
    vector_push(&block->builder.samples,
                {block->slot_start, tally.weight, owner,
                 block_add_stack(&block->builder, stack + first, STACK_DEPTH_MAX - first), tally.count});
}

void coarse_block_add(struct coarse_block *block, struct coarse_tree *tree, uint32_t owner)
{
    const struct place_index *index = block->index;
    size_t count = tree->nodes.count;
    scoped(memory) struct tally *totals = xcalloc(count, sizeof(*totals));
    for (size_t id = count - 1; id; id--) {
        tally_add(&totals[id], tree->nodes.at[id].self);
        tally_add(&totals[tree->nodes.at[id].parent], totals[id]);
    }
    int64_t threshold = find_threshold(totals, count);
    block->most_lost += threshold;
    scoped(memory) uint32_t *kept_as = xcalloc(count, sizeof(*kept_as));
    scoped(vector) VECTOR(struct kept_node) kept = {0};
    vector_pad(&kept, 1);
    for (uint32_t id = 1; id < count; id++) {
        const struct coarse_node *node = &tree->nodes.at[id];
        uint32_t parent = kept_as[node->parent];
        if (node->parent && !parent)
            continue;
        /* Markers stay, so that the count of incomplete stacks does. */
        if (totals[id].weight > threshold || index->names.at[index->chains.at[node->chain].name].hides_root) {
            kept_as[id] = (uint32_t)kept.count;
            vector_push(&kept, {parent, number_of(block, node->chain, node->line), !node->chain, node->self, {0}});
        } else {
            tally_add(node->chain ? &kept.at[parent].folded : &kept.at[parent].own, totals[id]);
        }
    }
    for (uint32_t id = 0; id < kept.count; id++) {
        write_stack(block, kept.at, id, false, owner);
        write_stack(block, kept.at, id, true, owner);
    }
}
