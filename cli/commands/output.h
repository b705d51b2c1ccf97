/* Prints a report in the format that was asked for, and trims it for a terminal. output_file.h is for -o. */
#pragma once

#include "cli/commands/request.h"
#include "cli/render/report.h"

struct report_options {
    const struct report_format *format;
    struct screen *screen; /* if set, reports go there */
    unsigned most_rows;    /* the format's default, if that applies; otherwise 0 */
    bool no_pager;
};

bool is_untrimmed_on_terminal(const struct request *request, const struct report_options *options);
/* Trims a tree for a terminal or a comment, if the user set no bounds, so that the hot path is on the first screen. */
void trim_for_terminal(struct request *request, const struct report_options *options);

/* Writes to the options' screen, or else to standard output or the pager. */
struct error *output_render(const struct report_options *options, struct report *report);
