/* Steps that change a profile's stacks between its inputs and a view. Each leaves the groups of --split alone. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/analysis/rows.h"

/*
 * Applies the filters up to --in. A dropped frame's time and callees go to its caller, and a sample with no code left
 * is dropped. Frames that --around matches keep their marks; the others lose theirs.
 */
void reshape_filter(struct profile *profile, const struct query *query);
/* Keeps the neighbourhoods of the frames that have a mark of the mask, or are `centre`. Separate ones become stacks. */
void reshape_around(struct profile *profile, const struct query *query, uint64_t mask, uint32_t centre);
/* Leaves become roots. With a trim, a root that a tree would not show gets no callers: they are most of the work. */
void reshape_invert(struct profile *profile, const struct trim *trim);
/* Keeps the outermost frames of each stack. The last one kept gets the time of the rest; with 0, the group does. */
void reshape_cut_depth(struct profile *profile, uint64_t max_depth);
/* For stacks from which every sample has been taken away again. */
void reshape_drop_empty(struct profile *profile);
