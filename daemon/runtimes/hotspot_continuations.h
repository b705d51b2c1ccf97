/* Finds where a HotSpot JVM keeps the frames of virtual threads. */
#pragma once

#include "bpf/runtimes/hotspot_layout.h"
#include "daemon/runtimes/hotspot_tables.h"

/* False if something was not found. */
bool find_continuation_layout(struct vm_tables *tables, struct continuation_layout *out);
