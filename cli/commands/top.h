/* The options of `top`, which fprof-top acts on. */
#pragma once

#include <stdint.h>

struct top_options {
    int64_t window_length;
};
