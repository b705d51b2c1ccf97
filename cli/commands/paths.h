/* A list of paths, such as a request's inputs, and what commands ask about them. */
#pragma once

#include <stdbool.h>

#include "common/vector.h"

struct paths {
    VECTOR_FIELDS(const char *);
};

bool paths_are_databases(const struct paths *paths);
/* Whether one of them leads to the same file as `path`, by whatever name. */
bool paths_have_file(const struct paths *paths, const char *path);
