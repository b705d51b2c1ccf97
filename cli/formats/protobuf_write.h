/* Writes the wire format of protocol buffers. A message is its fields, one after another. */
#pragma once

#include <endian.h>

#include "common/buffer.h"

static inline void protobuf_put_tag(struct buffer *out, unsigned field, unsigned wire_type)
{
    buffer_uleb(out, field << 3 | wire_type);
}

/* Any integer, bool or enum but the fixed and zigzag ones. Zero is the default, and is left out. */
static inline void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_put_tag(out, field, 0);
    buffer_uleb(out, value);
}

static inline void protobuf_put_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
    protobuf_put_tag(out, field, 1);
    buffer_append(out, &(uint64_t){htole64(value)}, sizeof(value));
}

static inline void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    protobuf_put_tag(out, field, 2);
    buffer_uleb(out, size);
    buffer_append(out, bytes, size);
}

/* The text must be valid UTF-8: see text_append_plain. */
static inline void protobuf_put_string(struct buffer *out, unsigned field, const char *text)
{
    protobuf_put_bytes(out, field, text, strlen(text));
}

/* Starts a nested message, or a packed list of buffer_uleb numbers. Give the result to protobuf_end. */
static inline size_t protobuf_begin(struct buffer *out, unsigned field)
{
    protobuf_put_tag(out, field, 2);
    vector_push(out, 0);
    return out->count;
}

static inline void protobuf_end(struct buffer *out, size_t start)
{
    size_t size = out->count - start, more = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7)
        more++;
    if (more) {
        vector_extend(out, more);
        memmove(out->at + start + more, out->at + start, size);
    }
    for (size_t i = 0; i <= more; i++, size >>= 7)
        out->at[start - 1 + i] = (uint8_t)(size & 0x7f) | (i < more ? 0x80 : 0);
}
