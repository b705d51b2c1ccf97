/* Names come from whoever can run a program, so they pass through here on the way to any reader. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

/* Appends valid UTF-8 on one line: each byte of a control character or of bad UTF-8 becomes \xNN. */
void text_append_plain(struct buffer *out, const char *text);
/* The same as a JSON string, with its quotes. */
void text_append_json(struct buffer *out, const char *text);
/* An array of those, for lines that each end in a newline. */
void text_append_json_lines(struct buffer *out, const char *lines);
/* Plain text for an element or an attribute of XML. */
void text_append_xml(struct buffer *out, const char *text);

/* Comes before each item of an array or an object. */
static inline void json_next(struct buffer *out)
{
    if (*vector_last(out) != '[' && *vector_last(out) != '{')
        buffer_put(out, ",");
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}
