/* --by: which pieces of code count as one frame. Inputs group as they read, so finer frames never take memory. */
#pragma once

#include "cli/analysis/profile.h"
#include "common/buffer.h"

/* One frame of a stack, with all that its input knows of it. */
struct code {
    const struct function *function;
    const struct module *module;
    const char *file; /* file and line are read only for a grouping that uses lines */
    uint32_t line;
};

struct grouping {
    const char *name;
    const char *title; /* of the column of names */
    bool uses_lines;   /* if not, all the code of one function falls in one frame */
    /* The frame's text may be in `scratch`, which starts empty. */
    struct profile_frame (*frame_of)(const struct code *code, struct buffer *scratch);
};

/* The first is the default; a row without a name ends the table. */
extern const struct grouping groupings[];
