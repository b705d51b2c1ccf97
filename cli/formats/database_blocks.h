/* Folds a database's blocks, one at a time, into a profile. */
#pragma once

#include "cli/analysis/query.h"
#include "cli/formats/database_owners.h"

struct error *database_blocks_fold(struct thread_choice *choice, const struct query *query, struct profile *profile,
                                   struct scan_result *result);
/* The scan that database_blocks_fold makes for the query, without its `context`. */
struct store_query database_blocks_query(const struct query *query);
