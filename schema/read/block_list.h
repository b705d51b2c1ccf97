/* Finds the blocks that a query must read, and notes damage if any has gone missing. */
#pragma once

#include "schema/read/reader_state.h"

struct listed_block {
    int64_t id, slot_start, samples;
    enum tier tier;
    const struct sample_kind *kind;
};

struct block_list {
    VECTOR_FIELDS(struct listed_block); /* in order of time */
    struct id_map threads_of_pid, programs_of_pid;
};

/* Returns the window that the blocks really cover. */
struct window block_list_make(struct block_list *list, struct store_reader *store, const struct store_query *query);
void block_list_cleanup(struct block_list *list);

/* The number of samples in a tier's blocks that are not rolled. */
uint64_t count_unrolled_samples(struct store_reader *store, enum tier tier);
