/* `flame -o FILE.html`: the page, with the answers to its questions about one selection. */
#pragma once

#include "cli/web/contents.h"

struct error *snapshot_write(struct invocation *origin, const struct contents *contents);
