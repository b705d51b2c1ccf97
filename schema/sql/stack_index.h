/*
 * The stacks that a connection has met, as one prefix tree. The store has no table of stacks, so a stack's id is a hash
 * of its places: the same in every block and every query.
 */
#pragma once

#include "common/id_map.h"
#include "schema/format/block.h"

struct indexed_node {
    int64_t id;
    struct place place;
    uint32_t parent; /* nodes count from 1 */
    uint32_t met_in; /* the last statement that met a sample whose stack ends here */
};

struct stack_index {
    VECTOR(struct indexed_node) nodes;
    struct id_map node_of_id;
};

/* `known` has an item for each of the block's nodes, zero at first. */
uint32_t stack_index_add(struct stack_index *index, const struct block *block, uint32_t leaf, uint32_t *known);
void stack_index_cleanup(struct stack_index *index);

static inline struct indexed_node *stack_index_node(const struct stack_index *index, uint32_t node)
{
    return &index->nodes.at[node - 1];
}
