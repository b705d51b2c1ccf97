/* A request's profile, and the base that it is compared with, if it names one. */
#pragma once

#include "cli/analysis/call_tree.h"
#include "cli/commands/pipeline.h"
#include "cli/render/diff_report.h"

struct comparison {
    struct view view;
    struct request base_request;
    struct pipeline base, later;
    struct diff diff;
    struct call_tree tree;
};

bool is_comparison(const struct request *request);
/* Finds wrong usage. */
struct error *comparison_check(const struct request *request);

/* For the view that the caller has set. */
struct error *comparison_load(struct comparison *sides, struct request *request);
/* The same for the views of a call tree, which it sets. */
struct error *comparison_load_tree(struct comparison *sides, struct request *request);
void comparison_cleanup(struct comparison *sides);

/* Its `diff` is NULL if there is no base. */
struct diff_view comparison_view(const struct comparison *sides, struct rows rows, const struct changes *changes);
