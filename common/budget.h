/*
 * fprofd's memory cap. Whatever can grow has a share of it, and evicts to stay within that. What the shares leave is
 * for fprofd's own heap. Without a cap, as in the tools, every share is ample.
 */
#pragma once

#include <stddef.h>

/* In 32nds of the cap. */
enum share {
    SHARE_NAMING_WORKER = 11,
    SHARE_TABLE_WORKER = 8,
    SHARE_TABLES = 5,
    SHARE_RING = 2,
    SHARE_PERF_MAPS = 2,
    SHARE_JIT_MODULE = 1,        /* of fprofd's own heap */
    SHARE_CODE_NOTES = 1,        /* likewise */
    SHARE_OPEN_BLOCKS = 2,       /* likewise */
    SHARE_EPOCH_STACKS = 3,      /* likewise, for each of two epochs */
    SHARE_LIVE_ALLOCATIONS = 15, /* likewise; only in a recording */
    SHARE_QUEUES = 1,
    SHARE_ALL = 32,
};

/* Starts afresh, with nothing charged. Call it before any thread starts. */
void budget_set(size_t cap);
size_t budget_share(enum share share);

/* Memory that no process shows as its own: BPF maps, and copies of files. Any thread may call these. */
void budget_charge(ptrdiff_t bytes);
size_t budget_charged(void);
