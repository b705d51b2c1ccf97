/* fprof's own databases as an input. */
#pragma once

#include "cli/formats/inputs.h"
#include "schema/control.h"
#include "schema/store_reader.h"

/* Words the usual failures with their fix. */
struct error *database_input_open_as_is(const char *path, struct store_reader **out);
/* The same, once a running fprofd has committed. */
struct error *database_input_open(const char *path, enum sync_result *sync, struct store_reader **out);

/* For when fprofd has not replied. */
struct error *database_input_state_age(struct store_reader *store, const char *path);

struct error *database_input_read(const struct input *input, const struct query *query, struct profile *profile);
/* From the start of the first run to the end of the last; since >= until if there is none. */
struct error *database_input_extent(const char *path, struct window *out);
