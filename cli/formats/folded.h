/* Folded stacks: a line for each distinct stack, its frames from the root on between semicolons, then its count. */
#pragma once

#include "cli/analysis/rows.h"

void folded_write(const struct profile *profile, const struct trim *trim, FILE *out);
