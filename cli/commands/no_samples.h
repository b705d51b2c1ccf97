/* Says why a pipeline has read no samples, and what to try. */
#pragma once

#include "cli/commands/pipeline.h"

struct error *explain_no_samples(const struct pipeline *pipeline);
