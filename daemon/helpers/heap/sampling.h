/*
 * Picks allocations, remembers them until they are freed, and calls a function on which fprofd has a probe. It unwinds
 * nothing, allocates nothing and takes no lock. What every call must do is inline.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/core/heap_calls.h"

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    BUCKET_BITS = 15
};

/* How many bytes may pass before the sieve need be asked. It is 0 at a thread's first call. */
extern HIDDEN PER_THREAD size_t quiet_bytes;
extern HIDDEN PER_THREAD size_t allocations_noted;
/* Of the remembered addresses. Most frees stop here, in a table that fits the CPU's cache. */
extern HIDDEN _Atomic uint8_t bucket_counts[1 << BUCKET_BITS];

/* Call it before the first allocation, and again from the constructor, when the environment is sure to be set. */
void sampling_start(void);
void sampling_before_fork(void);
void sampling_start_child(void);

/* True if the allocation is not sampled. If false, call note_allocation. */
static inline bool is_quiet(size_t size)
{
    if (UNLIKELY(size >= quiet_bytes))
        return false;
    quiet_bytes -= size;
    return true;
}

void note_allocation(u64 address, size_t size);

static inline size_t bucket_of(u64 address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

static inline bool may_be_known(u64 address)
{
    return atomic_load_explicit(&bucket_counts[bucket_of(address)], memory_order_relaxed);
}

void note_free(u64 address);
/* False if the block was not sampled. If true, call end_resize. */
bool begin_resize(u64 address);
void end_resize(u64 address, enum heap_event outcome);
