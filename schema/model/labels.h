/* A label is a key and a text. A label set holds any number of them, and an empty text is the same as no label. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/reader.h"
#include "common/string_pool.h"

/* The value that stands for the light values of a key, once they have been folded together. */
#define OTHER_VALUES "(other)"

struct label {
    const char *key, *value;
};

/* Each key and each value with its NUL, in order of key. So equal sets have equal bytes. A zeroed set is empty. */
struct label_set {
    const char *bytes;
    size_t size;
};

/* Builds the set in `out`, which it empties first. Sorts the labels. Of those with one key, the first counts. */
struct label_set label_set_make(struct label *labels, size_t count, struct buffer *out);
/* A copy that lives as long as the pool. */
struct label_set label_set_keep(struct label_set set, struct string_pool *pool);
/* "" if the set has no such key. */
const char *label_set_find(struct label_set set, const char *key);

/* Takes the first label off a set. False if it is empty, or ends in mid-label. */
static inline bool label_set_next(struct label_set *rest, struct label *out)
{
    struct reader in = reader_of(rest->bytes, rest->size);
    out->key = read_string(&in);
    out->value = read_string(&in);
    *rest = (struct label_set){(const char *)in.at, reader_left(&in)};
    return !in.overrun;
}
