/* Messages between fprofd and its helpers: a size, the bytes, and perhaps a descriptor, over a stream socket. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/reader.h"

/* Where a helper finds its end. */
enum {
    HELPER_CHANNEL = 3
};

#define NO_DEADLINE INT64_MAX

struct message {
    struct buffer bytes;
    int fd; /* or -1 */
};

#define EMPTY_MESSAGE ((struct message){.fd = -1})

void message_cleanup(struct message *message);

static inline struct reader message_reader(const struct message *message)
{
    return reader_of(message->bytes.at, message->bytes.count);
}

/* Deadlines are on CLOCK_MONOTONIC; an error's code is ETIMEDOUT when one passes. The descriptor stays the sender's. */
struct error *channel_send(int channel, const struct buffer *bytes, int fd, int64_t deadline);
struct error *channel_receive(int channel, struct message *out, int64_t deadline);

/* Both ends are one build, so plain structs cross as they are. */
#define put_struct(buffer, value) buffer_append(buffer, value, sizeof(*(value)))
#define get_struct(reader, value) copy_struct(value, read_bytes(reader, sizeof(*(value))), sizeof(*(value)))

static inline void copy_struct(void *to, const void *from, size_t size)
{
    if (from)
        memcpy(to, from, size);
    else
        memset(to, 0, size);
}
