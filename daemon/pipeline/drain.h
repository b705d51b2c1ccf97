/* The first thread: sleeps until the ring, the clock, a reader or a signal needs it, and passes the ring's records on.
 */
#pragma once

#include <signal.h>

#include "daemon/capture/timers.h"
#include "daemon/pipeline/batch.h"

struct drain;

/* The signals, which every thread must have blocked, end the run. Takes the timers. */
struct error *drain_open(struct sampler *sampler, struct timers *timers, int control, const sigset_t *stop_signals,
                         struct drain **out);
void drain_close(struct drain *drain);
DEFINE_CLEANUP(drain, struct drain *, drain_close)

/* Returns once sampling has stopped and the last batch is in the queue. */
void drain_run(struct drain *drain, struct batch_queue *out);
