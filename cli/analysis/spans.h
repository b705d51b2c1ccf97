/*
 * Calls rebuilt from consecutive samples of a thread. A frame continues a call while it and all its callers stay the
 * same, which in a prefix tree means that the node does. A gap in the sampling ends every call.
 */
#pragma once

#include "cli/analysis/rows.h"

/*
 * A sample, and the time that it stands for. That lasts until the thread's next sample, or for one period if a gap
 * follows.
 */
struct span_sample {
    struct window window;
    int64_t weight_before; /* the sum of the weights of all the samples before it */
    uint32_t node, thread;
};

/* One call. There can be dozens for each sample, so a span holds only the range of its samples. */
struct span {
    uint32_t first, count;
    uint32_t frame;
    uint32_t level : 31;  /* the outermost is 1 */
    uint32_t is_leaf : 1; /* no callee was seen */
};

struct spans {
    VECTOR_FIELDS(struct span);         /* by thread, then by start, with a caller before its callees */
    VECTOR(struct span_sample) samples; /* by thread, then by time; an extra one ends the sum of weights */
};

/*
 * The profile must have its samples, and no groups. The trim goes by total, so a span that is kept also keeps its
 * callers.
 */
void spans_build(struct spans *spans, const struct profile *profile, const struct trim *trim);
void spans_cleanup(struct spans *spans);

struct tally span_total(const struct spans *spans, const struct span *span);

static inline struct window span_window(const struct spans *spans, const struct span *span)
{
    const struct span_sample *first = &spans->samples.at[span->first];
    return (struct window){first->window.since, first[span->count - 1].window.until};
}
