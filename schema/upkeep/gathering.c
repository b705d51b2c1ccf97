#include "schema/upkeep/gathering.h"

#include <sys/param.h>

#include "common/budget.h"

void gathering_cleanup(struct gathering *gathering)
{
    vector_free(&gathering->nodes);
    vector_free(&gathering->tallies);
    vector_free(&gathering->stacks);
    vector_free(&gathering->parts);
    vector_free(&gathering->parts_by_owner);
    vector_each (summary, &gathering->summaries)
        free(*summary);
    vector_free(&gathering->summaries);
}

/* Merging takes several times as much. */
size_t gathered_bytes_max(void)
{
    return MIN(budget_share(SHARE_ALL) / 25, 10 << 20);
}

bool gathering_is_full(const struct gathering *gathering)
{
    return gathering->nodes.count * sizeof(struct gathered_node) +
               gathering->stacks.count * (sizeof(struct keyed) + sizeof(struct tally)) + gathering->summary_bytes / 2 >
           gathered_bytes_max();
}

static bool add_summary(struct gathering *gathering, struct reader packed, const struct id_map *owners)
{
    size_t size = reader_left(&packed);
    vector_push(&gathering->summaries, xmemdup(packed.at, size));
    gathering->summary_bytes += size;
    scoped(summary) struct summary summary = {0};
    if (!summary_parse(reader_of(*vector_last(&gathering->summaries), size), &summary))
        return false;
    vector_each (part, &summary.owners)
        if (!id_map_get(owners, part->thread))
            return false;
    vector_each (part, &summary.owners) {
        vector_push(&gathering->parts_by_owner, {id_map_get(owners, part->thread), gathering->parts.count});
        vector_push(&gathering->parts, *part);
    }
    return true;
}

bool gathering_add(struct gathering *gathering, const struct block *block, struct reader summary,
                   const struct id_map *owners)
{
    if (reader_left(&summary) && !add_summary(gathering, summary, owners))
        return false;
    uint32_t first = (uint32_t)gathering->nodes.count, owner = 0;
    struct gathered_node *out = vector_extend(&gathering->nodes, block->nodes.count);
    vector_each (node, &block->nodes) {
        struct place place = block_place(block, (uint32_t)(node - block->nodes.at));
        *out++ = (struct gathered_node){node->parent == NO_NODE ? NO_NODE : first + node->parent,
                                        place_index_chain(gathering->index, place),
                                        place_index_has_line(gathering->index, place) ? place.location : 0, 0};
    }
    vector_each (sample, &block->samples) {
        if (sample == block->samples.at || sample->thread != sample[-1].thread)
            owner = id_map_get(owners, sample->thread);
        vector_push(&gathering->stacks, {pair_key(owner, first + sample->stack), gathering->tallies.count});
        vector_push(&gathering->tallies, {sample->count, sample->weight});
    }
    return true;
}

int64_t gathering_weigh_labelled(const struct gathering *gathering, int64_t *weights)
{
    struct tally total = {0};
    vector_each (stack, &gathering->stacks) {
        struct tally tally = gathering->tallies.at[stack->value];
        tally_add(&total, tally);
        if (stack->key >> 32 >= LABELLED_OWNER) {
            int64_t *weight = &weights[(stack->key >> 32) - LABELLED_OWNER];
            *weight = (int64_t)((uint64_t)*weight + (uint64_t)tally.weight);
        }
    }
    return total.weight;
}

void gathering_relabel(struct gathering *gathering, const uint32_t *owners)
{
    vector_each (stack, &gathering->stacks)
        if (stack->key >> 32 >= LABELLED_OWNER)
            stack->key = pair_key(owners[(stack->key >> 32) - LABELLED_OWNER], (uint32_t)stack->key);
    vector_each (part, &gathering->parts_by_owner)
        if (part->key >= LABELLED_OWNER)
            part->key = owners[part->key - LABELLED_OWNER];
}

struct merging {
    struct gathering *gathering;
    struct name_sums *sums;
    struct coarse_tree tree;
    uint32_t earlier_nodes;
    struct summary_cursor cursor;
};

static void merging_cleanup(struct merging *merging)
{
    coarse_tree_cleanup(&merging->tree);
    summary_cursor_cleanup(&merging->cursor);
}

static void merge_stack(struct merging *merging, uint32_t leaf, struct tally tally)
{
    struct gathered_node *nodes = merging->gathering->nodes.at;
    uint32_t path[STACK_DEPTH_MAX], first = STACK_DEPTH_MAX, top = leaf;
    for (; top != NO_NODE && nodes[top].merged <= merging->earlier_nodes; top = nodes[top].parent)
        path[--first] = top;
    uint32_t id = top == NO_NODE ? 0 : nodes[top].merged - merging->earlier_nodes;
    for (; first < STACK_DEPTH_MAX; first++) {
        id = coarse_tree_child(&merging->tree, id, nodes[path[first]].chain, 0);
        nodes[path[first]].merged = merging->earlier_nodes + id;
    }
    if (nodes[leaf].line)
        id = coarse_tree_child(&merging->tree, id, 0, nodes[leaf].line);
    tally_add(&merging->tree.nodes.at[id].self, tally);
    if (merging->gathering->parts.count)
        return;
    for (top = leaf; top != NO_NODE; top = nodes[top].parent)
        path[--first] = nodes[top].chain;
    name_sums_add_stack(merging->sums, merging->gathering->index, path + first, STACK_DEPTH_MAX - first, tally);
}

/* Returns the first stack of the next owner. */
static const struct keyed *merge_stacks(struct merging *merging, const struct keyed *stack)
{
    const struct gathering *gathering = merging->gathering;
    const struct keyed *end = gathering->stacks.at + gathering->stacks.count;
    merging->earlier_nodes += (uint32_t)merging->tree.nodes.count;
    coarse_tree_clear(&merging->tree);
    for (uint64_t owner = stack->key >> 32; stack < end && stack->key >> 32 == owner;) {
        uint64_t key = stack->key;
        struct tally tally = {0};
        for (; stack < end && stack->key == key; stack++)
            tally_add(&tally, gathering->tallies.at[stack->value]);
        merge_stack(merging, (uint32_t)key, tally);
    }
    return stack;
}

void gathering_merge(struct gathering *gathering, struct coarse_block *block, struct summary_packer *packer,
                     struct name_sums *own, struct name_sums *whole)
{
    scoped(merging) struct merging merging = {.gathering = gathering, .sums = own};
    radix_sort(&gathering->stacks);
    radix_sort(&gathering->parts_by_owner);
    const struct keyed_list *parts = &gathering->parts_by_owner;
    size_t part = 0;
    for (const struct keyed *stack = gathering->stacks.at; stack <= vector_last(&gathering->stacks);) {
        uint32_t owner = (uint32_t)(stack->key >> 32);
        stack = merge_stacks(&merging, stack);
        coarse_block_add(block, &merging.tree, owner);
        for (; part < parts->count && parts->at[part].key == owner; part++)
            name_sums_add_part(own, gathering->index, &gathering->parts.at[parts->at[part].value], &merging.cursor);
        name_sums_add_sums(whole, own);
        summary_pack_owner(packer, name_sums_finish(own, gathering->index, owner), &own->rows);
    }
}
