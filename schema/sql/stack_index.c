#include "schema/sql/stack_index.h"

#include "common/hash.h"

uint32_t stack_index_add(struct stack_index *index, const struct block *block, uint32_t leaf, uint32_t *known)
{
    uint32_t path[STACK_DEPTH_MAX], first = STACK_DEPTH_MAX, top = leaf;
    for (; top != NO_NODE && !known[top]; top = block->nodes.at[top].parent)
        path[--first] = top;
    uint32_t parent = top == NO_NODE ? 0 : known[top];
    int64_t id = parent ? stack_index_node(index, parent)->id : 0;
    for (; first < STACK_DEPTH_MAX; first++) {
        struct place place = block_place(block, path[first]);
        id = (int64_t)(hash_bytes(&place, sizeof(place), (uint64_t)id) >> 1);
        uint32_t node = id_map_intern(&index->node_of_id, (uint64_t)id, (uint32_t)index->nodes.count + 1);
        if (node > index->nodes.count)
            vector_push(&index->nodes, {id, place, parent, 0});
        parent = known[path[first]] = node;
    }
    return parent;
}

void stack_index_cleanup(struct stack_index *index)
{
    vector_free(&index->nodes);
    id_map_free(&index->node_of_id);
}
