/* `flat`, which `record`, `top` and the page show too. */
#pragma once

#include "cli/commands/pipeline.h"
#include "cli/render/wait_report.h"

/* Chooses between ranking all functions and ranking waits by the program's own. Call it before pipeline_load. */
void flat_prepare(struct pipeline *pipeline, struct request *request, const struct report_options *shown_as);
struct error *flat_show(struct pipeline *pipeline, const struct report_options *shown_as);

/* The steps of flat_show, for a caller that adds to the report. */
struct flat_report {
    struct wait_ranking ranking;
    struct wait_view view;
    struct report report;
};

void flat_make_rows(struct pipeline *pipeline, struct flat_report *out);
void flat_describe(const struct pipeline *pipeline, struct flat_report *out);
void flat_report_cleanup(struct flat_report *flat);
