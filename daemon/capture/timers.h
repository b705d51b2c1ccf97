/* A cpu-clock event on every online CPU, each running the BPF program. bpf/kinds/cpu.h says why their intervals vary.
 */
#pragma once

#include <stdint.h>

#include "daemon/helpers/calls/timer_source.h"

struct timers;

/* With a `program` of -1, no timer is opened. */
struct error *timers_start(struct helper *source, int program, int64_t period, struct timers **out);
void timers_stop(struct timers *timers);
DEFINE_CLEANUP(timers, struct timers *, timers_stop)

/* Becomes readable when the timers are due for new intervals; then call timers_draw. */
int timers_draw_clock(const struct timers *timers);
void timers_draw(struct timers *timers);
/* Gives one CPU's timer a new interval, which also ends its throttling. */
void timers_restart(struct timers *timers, size_t cpu);
/*
 * Sleeps for a random part of a period. Otherwise a command that starts straight after the timers would always get its
 * first sample at the same age.
 */
void timers_await_random_phase(struct timers *timers);

/* Becomes readable when a CPU may have come online; then call timers_follow_hotplug. */
int timers_hotplug(const struct timers *timers);
void timers_follow_hotplug(struct timers *timers);
/* Opens every timer again. An event dies when its CPU goes offline, and a suspend does that without any notice. */
struct error *timers_renew(struct timers *timers);
/* The longest time between two ticks of one CPU. No sample is dated earlier than this before its tick. */
int64_t timers_longest_gap(const struct timers *timers);
unsigned timers_count(const struct timers *timers);
