/* Deletes the names, threads and processes that no block uses. It takes no damaged row as proof of that. */
#pragma once

#include "schema/write/store_writer.h"

/* True if any row went. Those that are found only by reading all the others are swept less often. */
bool expire_names(struct store_writer *store, int64_t now, int64_t sweep_interval);
