/* The formats that `export` writes. */
#pragma once

#include <stdio.h>

#include "cli/analysis/query.h"

struct exported {
    const struct profile *profile;
    const struct query *query;
    const struct trim *trim;
};

struct export_format {
    const char *name;
    /* NULL for a database, which is no stream. */
    void (*write)(const struct exported *exported, FILE *out);
    const struct grouping *grouping; /* the default for --by; NULL for the usual one */
    const struct split *splits[2];   /* the default for --split; those that are not used are NULL */
    bool is_binary;
    bool needs_samples; /* it writes each sample with its time and thread, so stacks cannot be grouped or rearranged */
};

/* The first is the default; a row without a name ends the table. */
extern const struct export_format export_formats[];

/* The rows of view_stacks, for a format to which their order does not matter. */
void exported_stacks(const struct exported *exported, struct rows *out);
/* Writes and empties the text once there is enough, so that a long output is never whole in memory. */
void exported_flush(struct buffer *text, FILE *out);
