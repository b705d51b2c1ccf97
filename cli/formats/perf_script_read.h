/* The text that `perf script` prints. */
#pragma once

#include "cli/formats/inputs.h"

extern const struct input_format perf_script_input;
