/*
 * The first thread. It sleeps until the ring, the clock, a query or a signal needs it, and passes the ring's records
 * on.
 */
#pragma once

#include <signal.h>

#include "daemon/capture/timers.h"
#include "daemon/pipeline/batch.h"

struct drain;

/* Every thread must have the signals blocked. Takes the timers. */
struct error *drain_open(struct sampler *sampler, const struct sampler_scope *scope, struct timers *timers, int control,
                         const sigset_t *signals, struct drain **out);
void drain_close(struct drain *drain);
DEFINE_CLEANUP(drain, struct drain *, drain_close)

/*
 * Calls `ends_run` for each signal, and with a signal of 0 once in each slot, to ask whether to stop. Returns once
 * sampling has stopped and the last batch is in the queue.
 */
void drain_run(struct drain *drain, struct batch_queue *out, bool (*ends_run)(void *context, int signal),
               void *context);
