/* Folded stacks: a line for each stack, its frames from the root on between semicolons, then a count. */
#pragma once

#include "cli/formats/inputs.h"

extern const struct input_format folded_input;
