/* pprof's profile.proto. */
#pragma once

#include "cli/formats/inputs.h"

extern const struct input_format pprof_input;
