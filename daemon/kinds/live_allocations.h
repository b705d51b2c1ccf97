/*
 * The sampled allocations that have not been freed, so that a free can be stored with its allocation's stack.
 *
 * Each takes one slot of 12 bytes, with its address and its site: all else about it, which many allocations share.
 */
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

struct allocation_site {
    struct live_allocation allocation;
    uint32_t users; /* 0 if it is spare */
    bool was_visited;
};

/* In bytes, with the headers that an allocator adds. */
struct heap_size {
    u64 live;
    u64 held;      /* the most that the allocator may have: it need not give back what is freed */
    u64 untracked; /* as far as it is stored */
};

struct live_allocations {
    VECTOR(struct process_heap) heaps;
    VECTOR(struct allocation_site) sites;
    VECTOR(uint32_t) spare_sites;
    struct id_map heap_of_process, site_of_hash;
    size_t bytes;
    int64_t latest; /* the time of the last record */
};

/* False if the process has no such allocation: it was not sampled, or the process got it by a fork. */
bool live_allocations_take(struct live_allocations *live, const struct sample_record *sample, u64 address,
                           struct live_allocation *out);
/* False if it does not fit. A process may take seven eighths of what the others leave of `room`, in bytes. */
bool live_allocations_add(struct live_allocations *live, const struct sample_record *sample, u64 address,
                          struct live_allocation allocation, size_t room);

typedef void allocations_visitor(void *context, const struct live_allocation *allocation, uint32_t times);
/* Takes all of the process's, equal ones together. */
void live_allocations_take_all(struct live_allocations *live, const struct sample_record *sample,
                               allocations_visitor *visit, void *context);
struct heap_size *live_allocations_size(struct live_allocations *live, const struct sample_record *sample);
/* Forgets the processes whose exits were lost, once their last frees have been taken. */
void live_allocations_sweep(struct live_allocations *live);
void live_allocations_cleanup(struct live_allocations *live);
