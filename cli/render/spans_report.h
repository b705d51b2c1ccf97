/* The columns of `spans`. */
#pragma once

#include "cli/analysis/spans.h"
#include "cli/render/profile_report.h"

struct spans_view {
    struct profile_view base; /* it has no rows */
    const struct spans *spans;
};

/* Fills an empty report, which then points at the view. For people, the calls are drawn as trees. */
void report_spans(struct report *report, const struct spans_view *view, bool is_for_people);
/* The report for the web page's chart, with only the keys that it draws from. */
void report_spans_for_chart(struct report *report, const struct spans_view *view);
