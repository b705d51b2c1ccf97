/*
 * Maps addresses to files and lines, in a third of the bytes of a line program: add rows, seal, then find. It holds
 * stretches of changes, and a lookup runs through one. A zeroed index is empty.
 */
#pragma once

#include "common/buffer.h"
#include "daemon/binary/symbols/range_index.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_index {
    struct range_index stretches; /* address -> place in `changes` */
    struct buffer changes;
    /* Of the stretch that is being added. */
    uint64_t start, end;
    size_t place;
    struct line_row last;
};

/* The row holds from its address up to `end`, which is greater. */
void line_index_add(struct line_index *index, struct line_row row, uint64_t end);
void line_index_seal(struct line_index *index);
/* Zeroed if no row covers the address. */
struct line_row line_index_find(const struct line_index *index, uint64_t address);
void line_index_cleanup(struct line_index *index);
