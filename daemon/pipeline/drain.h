/* The first thread: sleeps until the ring, the clock, a reader or a signal needs it, and passes the ring's records on.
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

/* Asks `ends_run` about each signal, and with 0 once a slot. Returns once sampling has stopped and the last batch is in
 * the queue. */
void drain_run(struct drain *drain, struct batch_queue *out, bool (*ends_run)(void *context, int signal),
               void *context);
