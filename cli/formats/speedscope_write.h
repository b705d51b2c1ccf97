/* speedscope's JSON: a sampled profile for each group of --split, heaviest first. */
#pragma once

#include "cli/formats/exports.h"

void speedscope_write(const struct exported *exported, FILE *out);
