/* The formats that -i reads. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/formats/sample_measure.h"
#include "common/error.h"
#include "common/reader.h"

struct input;

struct input_format {
    bool (*recognises)(const void *start, size_t size);
    /* Looks at the file, and sets the input's `contents` and `measure`. `event` is the value of --event, or NULL. */
    struct error *(*inspect)(struct input *input, const char *event);
    /* Adds the selected samples to the profile. */
    struct error *(*read)(const struct input *input, const struct query *query, struct profile *profile);
    bool is_text;
};

struct input {
    const char *path;
    const struct input_format *format;
    struct reader bytes; /* of a file that is not a database, unpacked */
    size_t mapped_size;
    unsigned contents;       /* what it says about its samples, as a mask of enum input_content */
    struct string_pool keys; /* of the labels in a file that is not a database */
    struct sample_measure measure;
};

struct inputs {
    VECTOR_FIELDS(struct input);
};

/* `-` is standard input. The format is recognised by content. */
struct error *inputs_add(struct inputs *inputs, const char *path, const char *event);
/*
 * For a command that reads its inputs many times. A pipe or standard input is copied into memory, and the path is
 * replaced by that of the copy.
 */
struct error *input_hold(const char **path, struct string_pool *paths);
void input_cleanup(struct input *input);
void inputs_cleanup(struct inputs *inputs);

/* It reads nothing from a pipe. A file that cannot be opened counts as one, as a database's errors give the fix. */
bool path_is_database(const char *path);
bool input_is_database(const struct input *input);
/* For a file that is not a database: whether any of its samples has the label. */
bool input_has_key(const struct input *input, const char *key);
