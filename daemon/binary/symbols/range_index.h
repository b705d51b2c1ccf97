/*
 * Maps ranges of addresses to values, in 12 bytes a range: add them, seal, then find. Where ranges overlap, the one
 * that starts last wins, so the innermost of nested ones. An index spans 4 GB around its first range. A zeroed one is
 * empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/vector.h"

struct packed_range {
    uint32_t start, end; /* from the base */
    uint32_t value;
};

struct range_index {
    VECTOR_FIELDS(struct packed_range);
    uint64_t base;
};

struct range {
    uint64_t start, end;
    uint32_t value;
};

/* Picks one of the values of two equal ranges. */
typedef uint32_t range_chooser(void *context, uint32_t earlier, uint32_t later);

/* Leaves out empty ranges, and those at address 0, where linkers put what they discard. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
/* Without a chooser, the later of two equal ranges wins. */
void range_index_seal(struct range_index *index, range_chooser *choose, void *context);

/* Whether a range holds the address. `found` is the last one to start at or before it, or else zeroed. */
bool range_index_find(const struct range_index *index, uint64_t address, struct range *found);
