#pragma once

#include "cli/commands/request.h"

/* Data has at most so many steps, unless --step is given. The rest is one group for all that were trimmed. */
struct error *timeline_show(struct request *request, size_t steps, bool shows_rest);
