/* The sampled allocations that have not been freed, so that a free can be stored with its allocation's stack. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"
#include "common/id_map.h"
#include "common/vector.h"

struct live_allocation {
    u64 stack_id, weight;
    uint32_t count, thread;
    char program[NAME_SIZE];
};

struct live_allocations {
    VECTOR(struct live_allocation) all;
    VECTOR(uint32_t) spare;
    struct id_map place_of_key;
};

/* False if the process has no such allocation: it was not sampled, or the process got it by a fork. */
bool live_allocations_take(struct live_allocations *live, const struct sample_record *sample,
                           struct live_allocation *out);
void live_allocations_add(struct live_allocations *live, const struct sample_record *sample,
                          struct live_allocation allocation);
void live_allocations_cleanup(struct live_allocations *live);
