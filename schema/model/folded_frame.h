/* How folded stacks spell a frame. */
#pragma once

#include "common/text.h"
#include "schema/model/model.h"

/* With the semicolon that follows it. The format has no escapes. */
static inline void folded_append_frame(struct buffer *out, const char *name, enum origin origin)
{
    size_t start = out->count;
    text_append_plain(out, name);
    for (char *at = buffer_text(out) + start; (at = strchr(at, ';'));)
        *at = ':';
    buffer_put(out, origin == ORIGIN_KERNEL ? "_[k];" : ";");
}
