/* Keeps the notes that the runtimes' walkers send, and turns their frames into stored locations. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/pipeline/generated_names.h"

struct runtime_names;

struct runtime_names *runtime_names_new(struct sampler *sampler, struct store_writer *store,
                                        struct generated_names *generated);
void runtime_names_free(struct runtime_names *names);

void runtime_names_add(struct runtime_names *names, const struct code_record *record);
/* False for a frame that is not shown. Sets `*out` as generated_location does. */
bool runtime_location(struct runtime_names *names, u64 process, u64 frame, uint32_t *out);
/* Call it after the store has dropped locations. */
void runtime_names_forget_ids(struct runtime_names *names);
/*
 * Drops older notes, once there are many or they are a minute old. The BPF program then sends those that it still needs
 * again. Call it between batches.
 */
void runtime_names_sweep(struct runtime_names *names);
