/* Decides which of a database's threads a selection is about. */
#pragma once

#include "cli/analysis/selection.h"
#include "common/id_map.h"
#include "schema/store_reader.h"

struct error *owner_read(struct store_reader *store, uint32_t thread, struct owner *out);

/*
 * A reused PID means its latest process. Gives the owner_lifetime() of the others that the selection would match, as
 * the keys of a map, and mentions them on standard error.
 */
struct error *find_earlier_pid_holders(struct store_reader *store, const struct selection *selection,
                                       struct id_map *out);
