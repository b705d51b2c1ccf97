#pragma once

#include "common/error.h"

/* Whether this process, on this kernel, can sample. The error names the first thing that is missing. */
struct error *check_requirements(void);
struct error *check_kernel(void);
struct error *check_capabilities(void);

/* A number under /proc/sys/kernel, or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
