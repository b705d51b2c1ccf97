/* Puts samples of every kind into open blocks: a wait is cut at the slots' edges, and a free finds its allocation. */
#pragma once

#include "daemon/kinds/live_allocations.h"
#include "daemon/labels/threads.h"
#include "daemon/pipeline/kept_stacks.h"
#include "daemon/pipeline/open_blocks.h"

struct sample_sink {
    struct open_blocks blocks;
    struct live_allocations live;
    struct kept_stacks of_allocations, of_waits;
    uint64_t uncommitted[KIND_ID_COUNT];
    uint64_t taken; /* the samples that were made here, which the kernel has not counted */
};

/* Whether sample_sink_add would do anything with it. */
bool sample_sink_has_stack(struct sample_sink *sink, struct stacks *stacks, const struct sample_record *record);
void sample_sink_add(struct sample_sink *sink, struct stacks *stacks, const struct sample_record *record,
                     struct known_thread thread, int64_t time);
void sample_sink_add_free(struct sample_sink *sink, const struct sample_record *record, int64_t time);
/* Drops all that holds the store's ids. */
void sample_sink_forget(struct sample_sink *sink);
