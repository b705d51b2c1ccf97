/* Chrome's trace events, as Perfetto reads them: a complete event for each span. */
#pragma once

#include "cli/formats/exports.h"

void chrome_write(const struct exported *exported, FILE *out);
