/*
 * With --exact, a program can fill the ring faster than fprofd empties it. So the two share these counts in a file, and
 * the preloaded library waits while too much is under way.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct heap_flow {
    _Atomic uint64_t sent, drained;
};

#define HAND_OVER "fprof_hand_over"

enum {
    HEAP_PERIOD = 512 << 10 /* bytes of allocations for each sample, without --exact */
};
