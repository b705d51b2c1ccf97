/* The frames that --own-code folds away, because every program of a language has them. */
#pragma once

#include "cli/analysis/grouping.h"

enum plumbing {
    PLUMBING_NONE,
    PLUMBING_START_UP,    /* it only starts a process or a thread, or loads a module */
    PLUMBING_INTERPRETER, /* a language runtime's own native code */
};

/* It needs only the names of the function and of its module. */
enum plumbing plumbing_of(const struct code *code);

/* A named function of an interpreted or JIT-compiled program. */
static inline bool frame_is_of_language(const struct profile_frame *frame)
{
    return (frame->origin == ORIGIN_INTERPRETED || frame->origin == ORIGIN_JIT) && *frame->name != '[' &&
           frame->plumbing == PLUMBING_NONE;
}
