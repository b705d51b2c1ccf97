/* The formats that `export` writes. */
#pragma once

#include <stdio.h>

#include "cli/analysis/rows.h"

struct export_format {
    const char *name;
    void (*write)(const struct profile *profile, const struct trim *trim, FILE *out);
};

/* The first is the default; a row without a name ends the table. */
extern const struct export_format export_formats[];
