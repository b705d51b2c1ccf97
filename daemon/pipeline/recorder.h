/* The third thread: names samples, stores them, and accounts for those that it cannot. */
#pragma once

#include "daemon/pipeline/batch.h"
#include "daemon/pipeline/storage.h"

struct recorder;

/* Stores the start of a run, now or as soon as the database allows. */
struct error *recorder_open(struct sampler *sampler, struct storage *storage, int64_t started, int64_t period,
                            unsigned cpus, const struct cpu_reading *first_reading, const struct retention *retention,
                            struct recorder **out);
void recorder_close(struct recorder *recorder);
DEFINE_CLEANUP(recorder, struct recorder *, recorder_close)

/* Returns after the last batch: false if that could not be stored, which it has logged. */
bool recorder_run(struct recorder *recorder, struct batch_queue *in);
