/* `annotate` in two steps, so that the web page can load once and then show many functions. */
#pragma once

#include "cli/commands/pipeline.h"
#include "cli/commands/source_file.h"

struct error *annotate_load(struct pipeline *pipeline, struct request *request, const struct report_options *shown_as);
struct error *annotate_show(const struct pipeline *pipeline, const char *function, const struct source_options *sources,
                            const struct report_options *shown_as);
