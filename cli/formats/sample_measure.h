/* What an input's samples measure, and so which inputs can be added up or compared. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define CPU_EVENT "cpu"

/* Both are plain text. */
struct sample_measure {
    char event[64]; /* CPU_EVENT, `cycles`, `alloc_space`; "" if the file does not say */
    char unit[64];  /* SAMPLES_UNIT, `cycles`, `bytes`; "" for nanoseconds */
};

void measure_set(struct sample_measure *measure, const char *event, const char *unit);
bool measure_is_cpu(const struct sample_measure *measure);
/* Time beside samples counts as samples, and plain counts as whatever they are beside. Other units do not mix. */
struct error *measure_join(struct sample_measure *all, const struct sample_measure *more);
