/* Stacks that are needed after their epoch: those of live allocations, and of threads that go on waiting. */
#pragma once

#include "common/id_map.h"
#include "daemon/pipeline/stacks.h"

struct kept_stack {
    uint64_t key;
    struct known_stack stack;
    uint32_t *locations;
    bool was_used;
};

struct kept_stacks {
    VECTOR(struct kept_stack) all;
    struct id_map place_of_key;
};

/* The result is valid until the next call. NULL if there is none. */
struct kept_stack *kept_stacks_find(struct kept_stacks *stacks, uint64_t key);
void kept_stacks_add(struct kept_stacks *stacks, uint64_t key, const uint32_t *locations, uint32_t depth);
/* Drops those that have not been asked for since the last sweep. */
void kept_stacks_sweep(struct kept_stacks *stacks);
void kept_stacks_cleanup(struct kept_stacks *stacks);
