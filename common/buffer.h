/* A vector of bytes to write into: the counterpart of reader.h. */
#pragma once

#include <stdint.h>

#include "common/vector.h"

struct buffer {
    VECTOR_FIELDS(uint8_t);
};

static inline void buffer_append(struct buffer *out, const void *bytes, size_t size)
{
    if (size)
        memcpy(vector_extend(out, size), bytes, size);
}

static inline void buffer_uleb(struct buffer *out, uint64_t value)
{
    vector_reserve(out, out->count + 10);
    for (; value >= 0x80; value >>= 7)
        out->at[out->count++] = (uint8_t)(value | 0x80);
    out->at[out->count++] = (uint8_t)value;
}

static inline void buffer_zigzag(struct buffer *out, int64_t value)
{
    buffer_uleb(out, ((uint64_t)value << 1) ^ (uint64_t)(value >> 63));
}

/* With its NUL, as read_string wants it. */
static inline void buffer_string(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

/* Without its NUL. */
static inline void buffer_put(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

/* With zeros in front up to `digits`, at most 20. Several times as fast as buffer_printf. */
static inline void buffer_decimal(struct buffer *out, uint64_t value, unsigned digits)
{
    size_t length = 0;
    for (uint64_t power = 1; length < 20 && (value >= power || length < digits); power *= 10)
        length++;
    for (uint8_t *text = vector_extend(out, length); length--; value /= 10)
        text[length] = (uint8_t)('0' + value % 10);
}

/* The contents as a C string, valid until the next write. */
static inline char *buffer_text(struct buffer *out)
{
    vector_reserve(out, out->count + 1);
    out->at[out->count] = 0;
    return (char *)out->at;
}

void buffer_printf(struct buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
