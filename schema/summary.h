/* A coarse block's exact sums, which its folded tree no longer gives: for each owner, and each function by name. */
#pragma once

#include "schema/block.h"

struct summary_row {
    struct place place; /* the function is that of its last frame */
    struct tally self, total;
};

struct summary_owner {
    uint32_t thread;
    uint32_t row_count; /* its rows follow those of the owner before */
    struct tally total;
    uint64_t incomplete;
};

struct summary {
    VECTOR(struct summary_owner) owners;
    VECTOR(struct summary_row) rows;
    struct buffer scratch;
};

void summary_pack(const struct summary *summary, struct buffer *out);
/* The owners come first and uncompressed, so that they can be had alone. */
struct error *summary_unpack(struct reader packed, bool wants_rows, struct summary *out);
void summary_cleanup(struct summary *summary);
