/* The sampled allocations that have not been freed, so that a free can be stored with its allocation's stack. */
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"
#include "common/id_map.h"
#include "common/vector.h"

struct live_block {
    u64 stack_id, weight;
    uint32_t count, thread;
    char program[NAME_SIZE];
};

struct live_blocks {
    VECTOR(struct live_block) all;
    VECTOR(uint32_t) spare;
    struct id_map place_of_key;
};

/* False if the process has no such block: it was not sampled, or the process got it by a fork. */
bool live_blocks_take(struct live_blocks *blocks, const struct sample_record *sample, struct live_block *out);
void live_blocks_add(struct live_blocks *blocks, const struct sample_record *sample, struct live_block block);
void live_blocks_cleanup(struct live_blocks *blocks);
