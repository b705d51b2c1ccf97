/* The second thread: passes on only cgroups and whole samples, with the binaries that their stacks show. */
#pragma once

#include "daemon/pipeline/batch.h"

/* Returns after the last batch. */
void finisher_run(struct sampler *sampler, struct batch_queue *in, struct batch_queue *out);
