/* What `record` and fprofd agree on for heap profiles. */
#pragma once

#define HEAP_LIBRARY "fprof-heap.so"
/* With --exact: the file beside the database through which fprofd paces the library, and how that finds it. */
#define HEAP_FLOW_SUFFIX ".flow"
#define HEAP_FLOW_VARIABLE "FPROF_HEAP_FLOW"
