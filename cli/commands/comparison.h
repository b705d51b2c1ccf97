/* A request's profile, and the base that it is compared with, if it names one. */
#pragma once

#include "cli/analysis/call_tree.h"
#include "cli/commands/base_options.h"
#include "cli/commands/pipeline.h"
#include "cli/render/diff_report.h"

struct comparison {
    struct view view;
    struct request base_request;
    struct pipeline base, later;
    struct diff diff;
    struct call_tree tree;
};

bool is_comparison(const struct base_options *options);
/* Finds wrong usage. */
struct error *comparison_check(const struct request *request, const struct base_options *options);

/* Loads the profile, and the base if there is one. The caller must have set `sides->view`. */
struct error *comparison_load(struct comparison *sides, struct request *request, const struct base_options *options);
/* The same for the views of a call tree. It sets the view itself, and fills `sides->tree`. */
struct error *comparison_load_tree(struct comparison *sides, struct request *request,
                                   const struct base_options *options);
void comparison_cleanup(struct comparison *sides);

/* The result's `diff` is NULL if there is no base. */
struct diff_view comparison_view(const struct comparison *sides, struct rows rows, const struct changes *changes);
