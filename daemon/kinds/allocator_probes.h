/* For `--pid`: finds the allocators' libraries in a running process, and probes their functions. */
#pragma once

#include "daemon/capture/probes.h"

struct error *allocator_probes_attach(struct probes *probes, u32 pid);
