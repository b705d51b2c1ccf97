/*
 * Turns a JIT's name for some code into a function, so that all the tiers and instances of one group together. The
 * text is the name and, if the JIT told of the code's line, a second line of `LINE FILE`.
 */
#pragma once

#include "common/buffer.h"
#include "daemon/binary/symbols/symbolizer.h"

/* Room for the parts of a name that are not pieces of its text. A zeroed one is ready. */
struct jit_name_parts {
    struct buffer name, namespace_name;
};

/* Cuts the text up. The frame points into it and into `parts`. */
struct source_frame jit_frame_parse(char *text, struct jit_name_parts *parts);
void jit_name_parts_cleanup(struct jit_name_parts *parts);
