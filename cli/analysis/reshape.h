/* Steps that change a profile's stacks between its inputs and a view. */
#pragma once

#include "cli/analysis/profile.h"

/* Keeps the outermost frames of each stack, below its groups. The last one kept gets the time of the rest. */
void reshape_cut_depth(struct profile *profile, uint64_t max_depth);
