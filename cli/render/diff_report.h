#pragma once

#include "cli/analysis/diff.h"
#include "cli/render/profile_report.h"

struct diff_view {
    struct profile_view later; /* first, so that its columns can read this too */
    const struct coverage *base;
    const struct selection *base_selection;
    const struct diff *diff;
    enum sort_key key;
    bool is_tree;
    struct buffer scratch;
};

/* The report then points at the view, whose scratch the caller frees. */
void report_diff(struct report *report, struct diff_view *view);
