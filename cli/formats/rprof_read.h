/* The files of R's Rprof(). */
#pragma once

#include "cli/formats/inputs.h"

extern const struct input_format rprof_input;
