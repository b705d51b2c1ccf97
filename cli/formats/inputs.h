/* The formats that -i reads. */
#pragma once

#include "cli/analysis/query.h"
#include "common/error.h"
#include "common/reader.h"

struct input;

struct input_format {
    bool (*recognises)(const void *start, size_t size);
    /* Adds the selected samples to the profile. */
    struct error *(*read)(const struct input *input, const struct query *query, struct profile *profile);
    bool is_bare; /* it has stacks and counts, and no times, processes or modules */
};

struct input {
    const char *path;
    const struct input_format *format;
    struct reader bytes; /* of a file that is not a database */
};

struct inputs {
    VECTOR_FIELDS(struct input);
};

/* `-` is standard input. The format is recognised by content. */
struct error *inputs_add(struct inputs *inputs, const char *path);
void inputs_cleanup(struct inputs *inputs);
