/* Folded stacks: a line for each stack, its frames from the root on between semicolons, then a count. */
#pragma once

#include "cli/formats/inputs.h"

struct error *folded_read(const struct input *input, const struct query *query, struct profile *profile);
