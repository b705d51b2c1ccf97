/* Hands each step to the walker of the process's runtime. */
#pragma once

#include "bpf/core/runtime_walk.h"
#include "bpf/runtimes/hotspot.h"
#include "bpf/runtimes/python.h"
#include "bpf/runtimes/python_in_memory.h"

INLINE int gather_step(struct unwind_scratch *scratch, u32 is_first)
{
    return walk_of(scratch)->runtime.kind == RUNTIME_PYTHON && python_step(scratch, is_first);
}

INLINE int generator_step(struct unwind_scratch *scratch)
{
    return walk_of(scratch)->runtime.kind == RUNTIME_HOTSPOT ? hotspot_step(scratch) : STACK_NEEDS_RUNTIME;
}

INLINE int is_name_of_interpreter(u64 name)
{
    return is_name_of_python(name);
}

INLINE int recognise_in_memory(struct unwind_scratch *scratch, u64 header)
{
    return recognise_python(scratch, header);
}
