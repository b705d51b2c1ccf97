/* Reports of the views of a call tree. Each works with a base or without one, and then points at the view. */
#pragma once

#include "cli/analysis/call_tree.h"
#include "cli/render/diff_report.h"

struct tree_view {
    struct diff_view sides; /* must be first, so that the columns of a diff_view can read this struct */
    const struct tree_rows *rows;
    struct report figures; /* the columns that a box's tooltip is made from */
    struct buffer text;
};

void tree_view_cleanup(struct tree_view *view);

/*
 * The report has keys but no titles. `tip` has a row's figures in words, and `start`, `width` and `calls` are
 * billionths of the whole. With a base, `before` and `after` are billionths of each side.
 */
void report_flame(struct report *report, struct tree_view *view);
double flame_share_of_side(const struct tree_view *view, size_t row, bool of_base);
/* Each is valid until it is called again. */
const char *flame_tip(struct tree_view *view, size_t row);
const char *flame_colour(struct tree_view *view, size_t row);

/* Like report_flame, but for view_matches, whose row has no box. */
void report_matches(struct report *report, struct tree_view *view);
void report_calls(struct report *report, struct tree_view *view);

/* Adds two keys to a report whose rows are frames: `frame`, which is the frame_key, and `colour`. */
void add_frame_keys(struct report *report);
