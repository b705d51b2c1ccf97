#pragma once

#include "common/vector.h"
#include "daemon/binary/symbols/symbolizer.h"

/* Innermost first. */
struct frame_list {
    VECTOR_FIELDS(struct source_frame);
};

/* Adds a caller of which nothing is known yet. In a full list it replaces the last frame, so both ends survive. */
static inline struct source_frame *frame_list_add(struct frame_list *frames)
{
    frames->count -= frames->count == INLINE_DEPTH_MAX;
    vector_push(frames, {"", "", "", "", .definition_file = "", .file = ""});
    return vector_last(frames);
}
