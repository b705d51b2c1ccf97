/* A cpu-clock event on every online CPU, each running the BPF program. */
#pragma once

#include <stdint.h>

#include "daemon/worker/timer_source.h"

struct timers;

/* With no program there are none. */
struct error *timers_start(struct helper *source, int program, int64_t period, struct timers **out);
void timers_stop(struct timers *timers);
DEFINE_CLEANUP(timers, struct timers *, timers_stop)

/* Becomes readable when a CPU may have come online; then call timers_follow_hotplug. */
int timers_hotplug(const struct timers *timers);
void timers_follow_hotplug(struct timers *timers);
/* An event dies with its CPU, and a suspend takes CPUs down and up without a word. */
struct error *timers_renew(struct timers *timers);
unsigned timers_count(const struct timers *timers);
