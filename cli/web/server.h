/* `web`: serves the page and its answers on loopback, until SIGINT or SIGTERM. */
#pragma once

#include "cli/commands/invocation.h"

struct error *server_run(const struct invocation *origin);
