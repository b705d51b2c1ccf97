/* What an input's samples measure, and so which inputs can be added up or compared. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define CPU_EVENT "cpu"

/* The texts are plain. */
struct sample_measure {
    char event[64];    /* CPU_EVENT, `cycles`, `alloc_space`; "" if the file does not say */
    char unit[64];     /* SAMPLES_UNIT, `cycles`, `bytes`; "" for nanoseconds */
    bool is_uncounted; /* it has times, and does not say how many samples they are */
};

void measure_set(struct sample_measure *measure, const char *event, const char *unit);
bool measure_is_cpu(const struct sample_measure *measure);
/*
 * Widens `all` to cover one more input. If one input has times and another only samples, both are counted in samples.
 * Counts with no unit take the unit of the others. Any other mix of units is an error.
 */
struct error *measure_join(struct sample_measure *all, const struct sample_measure *more);
