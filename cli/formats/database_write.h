/* The selection as a new database. */
#pragma once

#include "cli/formats/inputs.h"

/* From databases, block by block, coarse ones included. If nothing is selected, the error's code is ENODATA. */
struct error *database_write_copy(const struct inputs *inputs, const struct selection *selection, const char *path);

/* A group for each thread and set of labels, whose frame has the owner. */
extern const struct split owner_split;

/* From any input, after any filter. The profile needs its samples, address_grouping, and owner_split alone. */
struct error *database_write_profile(const struct profile *profile, const struct kind *kind, const char *path);
