/* Hands each step to the walker of the process's runtime. */
#pragma once

#include "bpf/core/runtime_walk.h"
#include "bpf/runtimes/hotspot.h"
#include "bpf/runtimes/python.h"

INLINE int gather_step(struct unwind_scratch *scratch, u32 is_first)
{
    return walk_of(scratch)->runtime.kind == RUNTIME_PYTHON && python_step(scratch, is_first);
}

INLINE int generator_step(struct unwind_scratch *scratch)
{
    return walk_of(scratch)->runtime.kind == RUNTIME_HOTSPOT ? hotspot_step(scratch) : STACK_NEEDS_RUNTIME;
}
