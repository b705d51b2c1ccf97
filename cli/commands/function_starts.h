/* Checks that a source file has the sampled functions on the lines where they started when they ran. */
#pragma once

#include "cli/analysis/profile.h"
#include "cli/commands/source_file.h"

/* One function that has moved outweighs all that have not. */
enum function_starts {
    STARTS_UNKNOWN,
    STARTS_KEPT,
    STARTS_MOVED,
};

/* `path` is the file's recorded path. */
enum function_starts function_starts_check(const struct source_file *file, const struct profile *profile,
                                           const char *path);
