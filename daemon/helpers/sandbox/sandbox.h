#pragma once

#include "common/error.h"

/* Before entering. A limit that is lower already stays. */
void sandbox_limit_memory(size_t bytes);
/* From here on the process can compute, and use the descriptors that it has or is sent. Nothing else. */
struct error *sandbox_enter(void);
/* The same, but for perf_event_open and the capabilities that it needs. */
struct error *sandbox_enter_for_timers(void);
