/*
 * When code gets better names, two rows of a coarse summary can turn out to be one function. A sample that passed
 * through both would then count twice in its total. The block's stacks show such samples, except in folded branches.
 */
#pragma once

#include "schema/read/reader_state.h"

/* Whether any two rows of the summary now have one name. */
bool summary_has_merged_names(struct store_reader *store, const struct summary *summary);
/* Packs the summary anew into `out` and parses that, with those samples counted once. The block has all its samples. */
void summary_count_merged_once(struct store_reader *store, const struct block *block, struct summary *summary,
                               struct buffer *out);
