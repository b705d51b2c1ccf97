/* `annotate`: lines of source with their self and total. */
#pragma once

#include "cli/render/profile_report.h"

/* What goes with a row. A line that was never sampled has the frame of one that was, and empty tallies. */
struct listing_line {
    const char *text; /* NULL without source */
    uint32_t number;  /* 0 for code with no line, and for remarks */
    bool is_remark;   /* a title or a gap, for people only */
};

struct listing_view {
    struct profile_view base;
    VECTOR(struct listing_line) lines; /* one for each row */
};

/* Fills an empty report, which then points at the view. */
void report_listing(struct report *report, const struct listing_view *view);
