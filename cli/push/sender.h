/* Sends one input, a request at a time, and notes each outcome in the cursor before the next request. */
#pragma once

#include "cli/commands/request.h"
#include "cli/push/http.h"
#include "cli/push/push_log.h"

/* With --follow, returns when a stop is asked for, or when the cursor cannot be written. */
struct error *send_input(const struct request *request, const struct push_options *options, const char *path,
                         struct http *http, struct push_log *log);
