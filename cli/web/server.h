/* `web`: serves the page and its answers on loopback, until SIGINT or SIGTERM. */
#pragma once

#include "cli/commands/request.h"

struct error *server_run(const struct request *request);
