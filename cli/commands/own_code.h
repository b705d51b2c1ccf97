/* --own-code and --no-own-code: whether a view folds plumbing. On a terminal it does so by default. */
#pragma once

#include "cli/commands/output.h"

struct error *own_code_check(const struct request *request);
bool own_code_is_wanted(const struct request *request, const struct report_options *shown_as);
/* For a view of stacks. */
void own_code_prepare(struct request *request, const struct report_options *shown_as);
/* For a table of functions. A large window is left whole, as only its summaries give exact figures quickly. */
void own_code_prepare_flat(struct request *request, const struct report_options *shown_as);
