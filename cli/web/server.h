/* `web`: serves the page and its answers on loopback, until SIGINT or SIGTERM. */
#pragma once

#include "cli/web/contents.h"

struct error *server_run(const struct invocation *origin, const struct contents *contents);
