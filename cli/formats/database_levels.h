/*
 * A level, such as resident memory, is stored as a whole profile of each process from time to time, and these cannot be
 * added up. This decides which of them a query shows. docs/memory.md gives the rules.
 */
#pragma once

#include "cli/analysis/query.h"
#include "cli/formats/database_owners.h"
#include "schema/read/latest_profiles.h"

/* `*window` gets the time that the chosen profiles lie in. */
struct error *database_levels_choose(struct thread_choice *choice, const struct query *query,
                                     struct latest_profiles *out, struct window *window);
