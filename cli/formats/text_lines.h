/* The lines of a text file, however they end, and the report of those that could not be read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/hash.h"
#include "common/reader.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A piece of the file. No NUL ends it. */
struct slice {
    const char *at, *end;
};

static inline size_t slice_length(struct slice text)
{
    return (size_t)(text.end - text.at);
}

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static inline struct slice slice_trim(struct slice text)
{
    while (text.at < text.end && is_blank(text.end[-1]))
        text.end--;
    while (text.at < text.end && is_blank(*text.at))
        text.at++;
    return text;
}

static inline struct slice slice_cut(struct slice text, size_t most)
{
    return slice_length(text) > most ? (struct slice){text.at, text.at + most} : text;
}

static inline bool slices_equal(struct slice a, struct slice b)
{
    return slice_length(a) == slice_length(b) && (a.at == a.end || !memcmp(a.at, b.at, slice_length(a)));
}

static inline uint64_t slice_hash(struct slice text, uint64_t seed)
{
    return hash_bytes(text.at, slice_length(text), seed);
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text + strlen(text)};
}

/* Each slice_take function removes what it names and says whether that was there. If not, the text stays whole. */
static inline bool slice_take_prefix(struct slice *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (slice_length(*text) < length || memcmp(text->at, prefix, length) != 0)
        return false;
    text->at += length;
    return true;
}

static inline bool slice_take_suffix(struct slice *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (slice_length(*text) < length || memcmp(text->end - length, suffix, length) != 0)
        return false;
    text->end -= length;
    return true;
}

/* Takes a number of at most 18 digits, which always fits. */
bool slice_take_decimal(struct slice *text, int64_t *out);
/* The next run of characters that are not blank; empty at the end. */
struct slice slice_next_word(struct slice *text);
struct slice slice_last_word(struct slice text);

enum {
    BAD_LINES_SHOWN = 10
};

struct lines {
    struct slice rest;
    bool ends_at_returns; /* the first line ends in a lone CR; otherwise a lone CR is part of a name */
    size_t number;        /* of the line last given, from 1 */
    size_t bad_count;
    struct bad_line {
        size_t number;
        const char *complaint;
    } bad[BAD_LINES_SHOWN];
};

const char *line_end_of_any_kind(struct slice text);
struct lines lines_of(struct reader bytes);
void lines_reject(struct lines *lines, size_t number, const char *complaint);
void lines_report(const struct lines *lines, const char *path);

/* Gives the line without its ending or a byte-order mark, which files joined by `cat` have in the middle. */
static inline bool lines_next(struct lines *lines, struct slice *line)
{
    if (lines->rest.at == lines->rest.end)
        return false;
    const char *end = lines->ends_at_returns ? line_end_of_any_kind(lines->rest)
                                             : memchr(lines->rest.at, '\n', slice_length(lines->rest));
    *line = (struct slice){lines->rest.at, end ? end : lines->rest.end};
    lines->rest.at = end ? end + 1 : lines->rest.end;
    lines->number++;
    while (line->end > line->at && line->end[-1] == '\r')
        line->end--;
    slice_take_prefix(line, BYTE_ORDER_MARK);
    return true;
}

/* A comment is `#` alone or before a blank, as a name may start with `#` too. The line must be trimmed. */
static inline bool is_comment(struct slice line)
{
    return slice_take_prefix(&line, "#") && (line.at == line.end || is_blank(*line.at));
}
