/* Has each record's source turn it into samples, puts those into open blocks, and counts them. */
#pragma once

#include "daemon/pipeline/open_blocks.h"

struct sample_sink {
    struct sample_output output; /* first, so that the sink can be found from it */
    struct sample_kind kinds[KIND_ID_COUNT];
    struct open_blocks blocks;
    uint64_t uncommitted[KIND_ID_COUNT];
    uint64_t lost[KIND_ID_COUNT][LOSS_COUNT]; /* by the sources */
    uint64_t taken; /* how many more samples came out than the records stood for, and so than the kernel counted */
};

void sample_sink_start(struct sample_sink *sink, const struct sampler *sampler);
void sample_sink_cleanup(struct sample_sink *sink);

/* Makes a record's sample, in which the thread's id is 0 unless the source knows better. False if its stack is unknown.
 */
bool sample_sink_draft(struct sample_sink *sink, struct stacks *stacks, const struct sample_record *record,
                       int64_t time, struct new_sample *out);
void sample_sink_add(struct sample_sink *sink, const struct sample_record *record, struct new_sample *sample);

void sample_sink_sweep(struct sample_sink *sink);
/* Drops all that holds the store's ids. */
void sample_sink_forget(struct sample_sink *sink);
