/* A recording of a heap has no CPU samples, so a view that is given no --kind shows its allocations. */
#pragma once

#include "cli/commands/invocation.h"

/*
 * Runs the command. If that finds no samples and the inputs have only a heap, it runs it again with `--kind alloc`.
 * Looking at the kinds only after a failure costs other queries nothing.
 */
struct error *run_with_heap_fallback(struct invocation *invocation, int *status);
