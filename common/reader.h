/*
 * The one reader for untrusted bytes. A read past the end gives zero and sets `overrun`, which stays set, so a parser
 * checks once after a group of reads. Numbers are little-endian, as on every supported machine.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *at, *end;
    bool overrun;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
    const uint8_t *at = bytes ? bytes : (const void *)"";
    return (struct reader){at, at + (bytes ? size : 0), false};
}

static inline size_t reader_left(const struct reader *in)
{
    return (size_t)(in->end - in->at);
}

static inline void reader_fail(struct reader *in)
{
    in->at = in->end;
    in->overrun = true;
}

/* NULL if there are not that many. */
static inline const void *read_bytes(struct reader *in, uint64_t size)
{
    if (size > reader_left(in)) {
        reader_fail(in);
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

/* The next `size` bytes as a reader of their own. */
static inline struct reader read_part(struct reader *in, uint64_t size)
{
    struct reader part = reader_of(read_bytes(in, size), size);
    part.overrun = in->overrun;
    return part;
}

/* A copy of the reader, `offset` bytes further on. */
static inline struct reader reader_from(struct reader in, uint64_t offset)
{
    read_bytes(&in, offset);
    return in;
}

/* A number of one to eight bytes. */
static inline uint64_t read_unsigned(struct reader *in, size_t size)
{
    uint64_t value = 0;
    const void *bytes = read_bytes(in, size);
    if (bytes && size <= sizeof(value))
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t read_u8(struct reader *in)
{
    return (uint8_t)read_unsigned(in, 1);
}

static inline uint16_t read_u16(struct reader *in)
{
    return (uint16_t)read_unsigned(in, 2);
}

static inline uint32_t read_u32(struct reader *in)
{
    return (uint32_t)read_unsigned(in, 4);
}

static inline uint64_t read_u64(struct reader *in)
{
    return read_unsigned(in, 8);
}

static inline uint64_t read_uleb(struct reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader_fail(in);
    return 0;
}

static inline int64_t read_sleb(struct reader *in)
{
    const uint8_t *start = in->at;
    uint64_t value = read_uleb(in);
    size_t bits = (size_t)(in->at - start) * 7;
    if (!in->overrun && bits < 64 && (in->at[-1] & 0x40))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

static inline int64_t read_zigzag(struct reader *in)
{
    uint64_t value = read_uleb(in);
    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* "" if no NUL ends it. */
static inline const char *read_string(struct reader *in)
{
    const char *text = (const char *)in->at;
    return read_bytes(in, strnlen(text, reader_left(in)) + 1) ? text : "";
}
