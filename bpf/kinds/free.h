/* Frees of sampled allocations, which the programs of alloc.h report. A sample's `detail` is the address. */
#pragma once

#include "bpf/core/samples.h"

/* Only the daemon knows the allocation's stack, weight and count, so it is the one that counts the sample as taken. */
INLINE void sample_free(u64 address)
{
    struct unwind_scratch *scratch = claim_scratch(KIND_ID_FREE, 1);
    if (!scratch)
        return;
    if (start_sample(scratch, bpf_get_current_task_btf(), KIND_ID_FREE, 0)) {
        scratch->sample.detail = address;
        scratch->sample.count = 0;
        scratch->sample.end = STACK_AS_BEFORE;
        if (!send_sample(scratch))
            count_lost(KIND_ID_FREE, LOST_RING_FULL, 1);
    }
    release_scratch(scratch);
}
