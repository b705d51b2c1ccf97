/*
 * With perf_event_paranoid=3, opening an event takes CAP_SYS_ADMIN, and a CPU can come online at any time. So that
 * fprofd need not keep it, fprof-timers does, and can do nothing else. Once stopped, it cannot get that back.
 */
#pragma once

#include "daemon/helpers/calls/helper.h"

#define TIMER_SOURCE HELPER("fprof-timers")

/* The reply is an errno value as an int, and a disabled cpu-clock event if that is 0. */
struct timer_request {
    int64_t cpu, period;
    int64_t kprobe_type; /* if set, it is instead for the probe at the end of each switch of tasks */
};

/* Leaves `*event` at -1 if the CPU is offline. */
struct error *timer_source_open(struct helper *source, size_t cpu, int64_t period, int *event);
struct error *timer_source_probe_switches(struct helper *source, int64_t kprobe_type, int *event);
