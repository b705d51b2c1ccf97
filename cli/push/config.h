/* --config: lines of `name = value`, named like the long options, with `url` for the argument. */
#pragma once

#include "common/error.h"
#include "common/vector.h"

struct config {
    VECTOR(char *) words; /* the options, as they would be typed */
    char *url;
};

struct error *config_read(const char *path, struct config *out);
void config_cleanup(struct config *config);
