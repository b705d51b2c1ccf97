/* `annotate`: lines of source with their self and total. */
#pragma once

#include "cli/render/profile_report.h"

/*
 * The source line of a row. If the line was never sampled, its row has empty tallies and the frame of a line that was.
 */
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
