/*
 * Makes a fine block smaller, and keeps every sample. A block may hold several units' processes of one name, so its
 * threads are grouped by their label set, and only the costly groups lose anything.
 */
#pragma once

#include "schema/format/block.h"
#include "schema/write/store_writer.h"

enum {
    FEW_LABEL_SETS = 32 /* a group with no more keeps them all */
};

/* Both fill an empty builder. They return false if nothing would change. */
bool shrink_labels(struct store_writer *store, const struct block_builder *from, struct block_builder *to);
/* Stacks keep their leaf end, under `[truncated]`, so that about `part` of the frames are left. */
bool shrink_stacks(struct store_writer *store, const struct block_builder *from, double part, struct block_builder *to);
