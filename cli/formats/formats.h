/* The formats that -i reads and `export` writes. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/analysis/rows.h"
#include "common/error.h"

/* Adds the file's selected samples to the profile. The format is recognised by content. */
struct error *input_read(const char *path, const struct query *query, struct profile *profile);
/* The time that the file covers; since >= until if none. */
struct error *input_extent(const char *path, struct window *out);

struct export_format {
    const char *name;
    void (*write)(const struct profile *profile, const struct trim *trim, FILE *out);
};

/* The first is the default; a row without a name ends the table. */
extern const struct export_format export_formats[];
