/* The steps that the commands share: select, reshape, view, render. */
#pragma once

#include "cli/commands/request.h"
#include "cli/render/profile_report.h"

/* Merges the selected samples of every input, and closes them. With no sample it fails, and the code is ENODATA. */
struct error *pipeline_select(const struct request *request, struct profile *profile);
void pipeline_reshape(const struct request *request, struct profile *profile);
struct error *pipeline_render(const struct request *request, const struct report *report);

struct view {
    void (*make_rows)(const struct profile *profile, const struct trim *trim, struct rows *out);
    void (*describe)(struct report *report, const struct profile_view *view);
    bool trims_depth; /* it shows what lies past --max-depth as trimmed, so its stacks are not cut */
};

extern const struct view flat_view;

/* Every step after the first. */
struct error *pipeline_show(const struct request *request, const struct view *view, struct profile *profile);
/* Every step. */
struct error *pipeline_run(const struct request *request, const struct view *view);
