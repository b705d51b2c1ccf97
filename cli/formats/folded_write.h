/* Folded stacks: `main;parse;scan 12`. */
#pragma once

#include "cli/formats/exports.h"

void folded_write(const struct exported *exported, FILE *out);
