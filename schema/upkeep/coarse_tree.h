/* One owner's tree of function instances, and how it is folded into a coarse block. */
#pragma once

#include "schema/write/place_index.h"

struct coarse_node {
    uint32_t parent;
    uint32_t chain, line; /* a leaf that only gives its parent's samples their line has no chain, but that location */
    struct tally self;
};

/* Node 0 is the root. A parent's id is less than its child's. */
struct coarse_tree {
    VECTOR(struct coarse_node) nodes;
    struct id_map children; /* all but those that directly follow their parent */
};

void coarse_tree_clear(struct coarse_tree *tree);
void coarse_tree_cleanup(struct coarse_tree *tree);

/* Finds or adds. Either `chain` or `line` is 0. */
static inline uint32_t coarse_tree_child(struct coarse_tree *tree, uint32_t parent, uint32_t chain, uint32_t line)
{
    uint32_t fresh = (uint32_t)tree->nodes.count, id = parent + 1;
    const struct coarse_node *next = &tree->nodes.at[id];
    if (id != fresh && (next->parent != parent || next->chain != chain || next->line != line))
        id = id_map_intern(&tree->children, pair_key(parent * 2 + !chain, chain | line), fresh);
    if (id == fresh)
        vector_push(&tree->nodes, {.parent = parent, .chain = chain, .line = line});
    return id;
}

struct coarse_block {
    const struct place_index *index;
    int64_t slot_start;
    uint32_t small_calls; /* the chain of that marker */
    struct block_builder builder;
    struct id_map numbers; /* by place: 1 + its number in the block */
    int64_t most_lost;     /* the most that any one branch can have lost to `[small calls]` */
};

void coarse_block_add(struct coarse_block *block, struct coarse_tree *tree, uint32_t owner);
void coarse_block_cleanup(struct coarse_block *block);
