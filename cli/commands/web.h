/* The options of `web`, which fprof-web acts on. */
#pragma once

#include <stdint.h>

struct web_options {
    uint16_t port; /* 0 for any that is free */
};
