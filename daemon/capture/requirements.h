#pragma once

#include "common/error.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* Whether this process, on this kernel, can sample. The error names the first thing that is missing. */
struct error *check_requirements(void);
struct error *check_kernel(void);
/* Names a feature that the BPF programs need and the kernel lacks. It takes 10 ms, so sampling just tries the load. */
struct error *check_kernel_features(void);
struct error *check_capabilities(void);
/* Whether the process would survive a probe on a function's return. */
struct error *check_return_probes(unsigned pid);
/* Gives up CAP_SYS_ADMIN, unless it stands in for another. Call it once fprof-timers runs, and before any thread. */
struct error *drop_spare_capabilities(void);

/* A number under /proc/sys/kernel, or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
