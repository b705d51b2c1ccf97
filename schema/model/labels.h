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

/*
 * Each key and each value with its NUL, in order of key. So equal sets have equal bytes. A zeroed set is empty.
 * A value that was imported as a number is followed by an empty key and its unit: see owner_labels.h.
 */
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

/* For what label_set_next left: the unit of the label that it took, or NULL if that is text. */
static inline const char *label_set_unit(struct label_set rest)
{
    return rest.size > 1 && !*rest.bytes && memchr(rest.bytes + 1, 0, rest.size - 1) ? rest.bytes + 1 : NULL;
}

/* Takes the first label off a set. False if it is empty, or ends in mid-label. */
static inline bool label_set_next(struct label_set *rest, struct label *out)
{
    struct reader in = reader_of(rest->bytes, rest->size);
    do {
        out->key = read_string(&in);
        out->value = read_string(&in);
    } while (!in.overrun && !*out->key);
    *rest = (struct label_set){(const char *)in.at, reader_left(&in)};
    return !in.overrun;
}
