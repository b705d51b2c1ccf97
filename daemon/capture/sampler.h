/* Loads, starts and stops the BPF programs. The other sampler_*.h files each give access to some of their maps. */
#pragma once

#include "daemon/capture/sampler_scope.h"
#include "daemon/helpers/calls/timer_source.h"

struct sampler;

struct error *sampler_open(const struct sampler_scope *scope, int64_t period, struct sampler **out);
void sampler_close(struct sampler *sampler);
DEFINE_CLEANUP(sampler, struct sampler *, sampler_close)

/* Starts all but the timers. */
struct error *sampler_start(struct sampler *sampler, const struct sampler_scope *scope, struct helper *event_source,
                            int64_t *started);
void sampler_stop(struct sampler *sampler);
/* -1 if CPU time is not sampled. */
int sampler_timer_program(const struct sampler *sampler);
bool sampler_is_in_pid_namespace(const struct sampler *sampler);
/* False on a kernel whose tree of mappings the program cannot read; stacks then end where they leave the leaf's file.
 */
bool sampler_can_walk_mappings(const struct sampler *sampler);
#define NO_MAPPING_WALK                                                                                                \
    "this kernel keeps mappings in an unknown form, so most stacks will be incomplete; upgrade fprof"
