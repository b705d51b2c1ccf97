/* The kinds that the inputs have samples of, and the one that --kind or --event names among them. */
#pragma once

#include "cli/commands/request.h"

/* The values of --kind for which the databases among the inputs have samples. The names live as long as the pool. */
void stored_kinds_list(const struct paths *inputs, struct string_pool *texts, struct paths *out);
/* Once the inputs are known, finds a --kind that only a database has. */
struct error *request_find_kind(struct request *request);
/* In a database, a perf event is a kind. If all inputs are databases, this turns --event into that. */
struct error *request_find_event(struct request *request);
