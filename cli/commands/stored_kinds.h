/* The kinds that the inputs have samples of. */
#pragma once

#include "cli/commands/request.h"

/* The values of --kind for which the databases among the inputs have samples. The names live as long as the pool. */
void stored_kinds_list(const struct paths *inputs, struct string_pool *texts, struct paths *out);
