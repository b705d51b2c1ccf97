/* The steps that the commands share: select, reshape, view, render. */
#pragma once

#include "cli/commands/request.h"
#include "cli/render/profile_report.h"

struct view {
    void (*make_rows)(const struct profile *profile, const struct trim *trim, struct rows *out);
    /* If set, the rows are sums, so the whole tree need never exist. */
    void (*add_part)(const struct profile *profile, struct rows *rows);
    void (*describe)(struct report *report, const struct profile_view *view);
    bool trims_depth; /* it shows what lies past --max-depth as trimmed, so its stacks are not cut */
};

extern const struct view flat_view;

struct pipeline {
    const struct request *request;
    const struct view *view; /* NULL if only the profile is wanted */
    struct profile profile;
    struct rows rows;
};

void pipeline_cleanup(struct pipeline *pipeline);

/* Selects from every input, closes it, and reshapes. With no sample it fails, and the code is ENODATA. */
struct error *pipeline_load(struct pipeline *pipeline);
/* Makes the view's rows and renders them. */
struct error *pipeline_show(struct pipeline *pipeline);
/* Both. */
struct error *pipeline_run(const struct request *request, const struct view *view);

struct error *pipeline_render(const struct request *request, const struct report *report);
