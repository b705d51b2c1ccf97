/* The name of one of perf's events, such as `cycles:u`, `cpu_atom/cycles/P` or `sched:sched_switch`. */
#pragma once

#include "cli/formats/text_lines.h"

struct perf_event_name {
    struct slice base;      /* what it measures: `cycles` */
    struct slice pmu;       /* the kind of core that it counts on; empty for all */
    struct slice modifiers; /* `u`, `ppp` */
};

struct perf_event_name perf_parse_event(struct slice spelling);
/* Whether `event` measures what `wanted` does, with the kind of core and the modifiers that `wanted` has, if any. */
bool perf_event_matches(const struct perf_event_name *event, const struct perf_event_name *wanted);
/* For two events with one base: whether the same work can count in both. */
bool perf_events_overlap(const struct perf_event_name *a, const struct perf_event_name *b);
