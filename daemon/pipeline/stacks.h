/* The stacks that the BPF programs have sent in this epoch and the one before, as stored locations. */
#pragma once

#include "daemon/kinds/new_sample.h"
#include "daemon/labels/threads.h"
#include "daemon/pipeline/batch.h"
#include "schema/write/store_writer.h"

struct stacks;

struct stacks *stacks_new(struct sampler *sampler, struct store_writer *store);
void stacks_free(struct stacks *stacks);

/* Takes in the batch's new stacks, and names whatever in them is new. `threads`, by epoch, say who pays. */
void stacks_learn(struct stacks *stacks, const struct batch *batch, struct threads_of_epoch threads[2],
                  struct this_boot *boot);
/* True, once, when new generated names have filled so much memory that the store should drop its indexes. */
bool stacks_have_filled_indexes(struct stacks *stacks);
/* NULL if it never arrived. `*locations` runs from the root to the leaf. */
struct known_stack *stacks_find(struct stacks *stacks, const struct sample_record *sample, const uint32_t **locations);
/* Call it after a failed commit, in which the store has dropped its latest rows. */
void stacks_forget(struct stacks *stacks);
/* Call it after the store has expired locations. The stacks are kept, as theirs are too recent to expire. */
void stacks_forget_locations(struct stacks *stacks);
void stacks_sweep(struct stacks *stacks);
void stacks_seek_debug_files_again(struct stacks *stacks);
