/* Describes what a profile covers, for the heading of a report. */
#pragma once

#include "cli/analysis/profile.h"
#include "cli/analysis/selection.h"
#include "cli/render/report.h"

#define APPROXIMATE_JAVA "Java's inlining and lines approximate without -XX:+DebugNonSafepoints"

/* The type of cell that shows a weight to people: a time, a size or a count. */
enum cell_type amount_type(const struct coverage *coverage, const struct kind *kind);
/* What 100% of a timed kind is one of: a "CPU", or a "thread" if the time may be spent waiting. */
const char *rate_holder(const struct kind *kind);
/* One line: the window, the samples, and what is missing. */
void describe_coverage(struct buffer *out, const struct coverage *coverage, const struct selection *selection);
/* Writes the window in a form that --since and --until accept. */
void describe_window(struct buffer *out, const struct coverage *coverage, struct window window);
/* On standard error, as only a table has a heading. */
void mention_untracked(const struct coverage *coverage);
