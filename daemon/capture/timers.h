/* A cpu-clock event on every online CPU, each running the BPF program. bpf/kinds/cpu.h says why their intervals vary.
 */
#pragma once

#include <stdint.h>

#include "daemon/helpers/calls/timer_source.h"

struct timers;

/* With no program there are none. */
struct error *timers_start(struct helper *source, int program, int64_t period, struct timers **out);
void timers_stop(struct timers *timers);
DEFINE_CLEANUP(timers, struct timers *, timers_stop)

/* Becomes readable when the timers are due for new intervals; then call timers_draw. */
int timers_draw_clock(const struct timers *timers);
void timers_draw(struct timers *timers);
/* Gives one CPU's timer a new interval, which also ends its throttling. */
void timers_restart(struct timers *timers, size_t cpu);
/* A command that is started straight after the timers would always meet their first tick at the same age. */
void timers_await_random_phase(struct timers *timers);

/* Becomes readable when a CPU may have come online; then call timers_follow_hotplug. */
int timers_hotplug(const struct timers *timers);
void timers_follow_hotplug(struct timers *timers);
/* An event dies with its CPU, and a suspend takes CPUs down and up without a word. */
struct error *timers_renew(struct timers *timers);
/* Between two ticks of one CPU. A sample is dated that much before its tick at most. */
int64_t timers_longest_gap(const struct timers *timers);
unsigned timers_count(const struct timers *timers);
