/* What a request is compared with, and how. */
#pragma once

#include "cli/commands/request.h"

struct base_options {
    struct paths inputs;
    const char *since, *until, *pid; /* as typed */
    int64_t ago;
    bool normalizes, is_rate, is_absolute;
};
