/*
 * Calls rebuilt from consecutive samples of a thread. A frame continues a call while it and all its callers stay the
 * same, which in a prefix tree means that the node does. A gap in the sampling ends every call.
 */
#pragma once

#include "cli/analysis/rows.h"

/* A sample, and the time for which it stands: up to the thread's next sample, or before a gap, its own period. */
struct span_sample {
    struct window window;
    int64_t weight_before; /* of all the moments before it */
    uint32_t node, thread;
};

/* There can be dozens for each sample, so a span only points at its moments. */
struct span {
    uint32_t first, count;
    uint32_t frame;
    uint32_t level : 31;  /* the outermost is 1 */
    uint32_t is_leaf : 1; /* no callee was seen */
};

struct spans {
    VECTOR_FIELDS(struct span);         /* by thread, then by start, with a caller before its callees */
    VECTOR(struct span_sample) samples; /* by thread, then by time; one more ends the running sum */
};

/* Needs the profile's samples, and no groups. Trims go by total, so a span that stays keeps its callers. */
void spans_build(struct spans *spans, const struct profile *profile, const struct trim *trim);
void spans_cleanup(struct spans *spans);

struct tally span_total(const struct spans *spans, const struct span *span);

static inline struct window span_window(const struct spans *spans, const struct span *span)
{
    const struct span_sample *first = &spans->samples.at[span->first];
    return (struct window){first->window.since, first[span->count - 1].window.until};
}
