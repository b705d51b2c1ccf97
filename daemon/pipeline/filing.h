/* Puts samples of every kind into open blocks: a wait is cut at the slots' edges, and a free finds its allocation. */
#pragma once

#include "daemon/kinds/live_allocations.h"
#include "daemon/labels/threads.h"
#include "daemon/pipeline/kept_stacks.h"
#include "daemon/pipeline/open_blocks.h"

struct filing {
    struct open_blocks blocks;
    struct live_blocks live;
    struct kept_stacks of_blocks, of_waits;
    uint64_t uncommitted[TAKES_COUNT];
    uint64_t taken; /* the samples that were made here, which the kernel has not counted */
};

/* Whether filing_add would do anything with it. */
bool filing_has_stack(struct filing *filing, struct stacks *stacks, const struct sample_record *record);
void filing_add(struct filing *filing, struct stacks *stacks, const struct sample_record *record,
                struct known_thread thread, int64_t time);
void filing_free(struct filing *filing, const struct sample_record *record, int64_t time);
/* Drops all that holds the store's ids. */
void filing_forget(struct filing *filing);
