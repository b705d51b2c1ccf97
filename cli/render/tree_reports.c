#include "cli/render/tree_reports.h"

#include <ctype.h>
#include <math.h>

#include "cli/render/colours.h"
#include "cli/render/numbers.h"
#include "common/text.h"

enum box_field {
    BOX_DEPTH,
    BOX_START,
    BOX_WIDTH,
    BOX_CALLS,
    BOX_KEY
};

void tree_view_cleanup(struct tree_view *view)
{
    diff_view_cleanup(&view->sides);
    report_cleanup(&view->figures);
    vector_free(&view->text);
}

static const struct profile_frame *frame_at(const struct profile_view *view, size_t row)
{
    return &view->profile->frames.at[view->rows.at[row].frame];
}

static struct cell read_frame_key(const void *view, size_t row, unsigned argument __attribute__((unused)))
{
    return (struct cell){.number = (int64_t)frame_key(frame_at(view, row))};
}

static struct cell read_frame_colour(const void *view, size_t row, unsigned argument __attribute__((unused)))
{
    return (struct cell){.text = frame_colour(frame_at(view, row))};
}

void add_frame_keys(struct report *report)
{
    ADD_COLUMNS(report, {NULL, "frame", CELL_ID, 0, read_frame_key}, {NULL, "colour", CELL_TEXT, 0, read_frame_colour});
}

static bool is_group(const struct tree_view *view, size_t row)
{
    return view->rows->rows.at[row].depth <= view->sides.later.profile->group_levels;
}

const char *flame_colour(struct tree_view *view, size_t row)
{
    if (view->sides.diff)
        return change_colour(&view->rows->changes.at[row]);
    return is_group(view, row) ? GROUP_COLOUR : frame_colour(frame_at(&view->sides.later, row));
}

const char *flame_tip(struct tree_view *view, size_t row)
{
    struct buffer *out = &view->text;
    out->count = 0;
    vector_each (column, &view->figures.columns) {
        if (!column->title || column->type == CELL_TEXT)
            continue;
        struct cell cell = report_cell(&view->figures, column, row);
        if (cell.is_absent)
            continue;
        buffer_put(out, !out->count || !*column->title ? "" : strcmp(column->title, "SELF") ? ", " : "; ");
        for (const char *letter = column->title; *letter; letter++)
            vector_push(out, (uint8_t)tolower(*letter));
        buffer_put(out, " ");
        if (cell.text)
            buffer_put(out, cell.text);
        else
            number_append(out, column->type, cell.number);
    }
    return buffer_text(out);
}

static struct cell read_words(const void *view, size_t row, unsigned is_tip)
{
    return (struct cell){.text = (is_tip ? flame_tip : flame_colour)((struct tree_view *)view, row)};
}

static struct cell read_code_key(const void *view, size_t row, unsigned argument)
{
    return is_group(view, row) ? (struct cell){.is_absent = true} : read_frame_key(view, row, argument);
}

static struct cell read_box(const void *context, size_t row, unsigned field)
{
    const struct tree_rows *rows = ((const struct tree_view *)context)->rows;
    const struct box *box = &rows->boxes.at[row];
    if (field == BOX_DEPTH || field == BOX_KEY)
        return (struct cell){.number = field == BOX_DEPTH ? rows->rows.at[row].depth : (int64_t)box->key};
    return (struct cell){.number = llround(1e9 * (field == BOX_START   ? box->start
                                                  : field == BOX_WIDTH ? box->width
                                                                       : box->calls))};
}

double flame_share_of_side(const struct tree_view *view, size_t row, bool of_base)
{
    const struct tree_rows *rows = view->rows;
    double part = (double)(of_base ? rows->changes.at[row].base[SORT_TOTAL] : rows->rows.at[row].total).weight;
    double whole = (double)(of_base ? view->sides.base : &view->sides.later.profile->coverage)->total.weight;
    return whole > 0 ? part / whole : 0;
}

static struct cell read_side(const void *view, size_t row, unsigned of_base)
{
    return (struct cell){.number = llround(1e9 * flame_share_of_side(view, row, of_base))};
}

static void start_figures(struct report *report, struct tree_view *view)
{
    const struct profile_view *later = &view->sides.later;
    view->sides.key = SORT_TOTAL;
    if (view->sides.diff) {
        report_diff(report, &view->sides);
        return;
    }
    start_code_report(report, later, false);
    const struct kind *kind = later->query->selection.kind;
    ADD_COLUMNS(report, {"TOTAL", NULL, CELL_PERCENT, SORT_TOTAL, read_share}, amount_column(report, SORT_TOTAL));
    if (view->sides.is_tree)
        ADD_COLUMNS(report,
                    {kind_is_heap(kind)                    ? "ALLOCATIONS"
                     : later->profile->coverage.is_untimed ? NULL
                                                           : "SAMPLES",
                     NULL, CELL_COUNT, SORT_TOTAL, read_count},
                    {"SELF", NULL, CELL_PERCENT, SORT_SELF, read_share});
    else
        ADD_COLUMNS(report, {"", NULL, CELL_BAR, SORT_TOTAL, read_share});
    finish_code_report(report, later);
}

void report_matches(struct report *report, struct tree_view *view)
{
    view->sides.is_tree = true;
    start_figures(report, view);
    vector_each (column, &report->columns)
        vector_push(&view->figures.columns, *column);
    view->figures.context = view;
    report_keep_keys(report, (const char *[]){"name", "module", "function", "total", "base_total", NULL});
    ADD_COLUMNS(report, {NULL, "tip", CELL_TEXT, true, read_words});
}

void report_flame(struct report *report, struct tree_view *view)
{
    report_matches(report, view);
    ADD_COLUMNS(report, {NULL, "depth", CELL_ID, BOX_DEPTH, read_box}, {NULL, "start", CELL_ID, BOX_START, read_box},
                {NULL, "width", CELL_ID, BOX_WIDTH, read_box}, {NULL, "key", CELL_ID, BOX_KEY, read_box},
                {NULL, "frame", CELL_ID, 0, read_code_key}, {NULL, "colour", CELL_TEXT, false, read_words},
                {NULL, "calls", CELL_ID, BOX_CALLS, read_box});
    if (view->sides.diff)
        ADD_COLUMNS(report, {NULL, "before", CELL_ID, true, read_side}, {NULL, "after", CELL_ID, false, read_side});
}

static struct cell read_role(const void *view, size_t row, unsigned argument __attribute__((unused)))
{
    static const char *const roles[] = {[CALL_CALLER] = "caller", [CALL_CENTRE] = "this", [CALL_CALLEE] = "callee"};
    enum call_role role = ((const struct profile_view *)view)->rows.at[row].depth;
    return (struct cell){.text = roles[role], .style = role == CALL_CENTRE ? STYLE_STRONG : STYLE_FAINT};
}

void report_calls(struct report *report, struct tree_view *view)
{
    start_figures(report, view);
    /* A call has no time of its own. */
    vector_each (column, &report->columns)
        if ((column->type == CELL_FIGURE || column->type == CELL_WIDE_FIGURE) && column->argument % 2 == SORT_SELF)
            column->title = NULL;
    struct column names = report->columns.at[--report->columns.count];
    ADD_COLUMNS(report, {"CALL", "role", CELL_TEXT, 0, read_role}, names);
    add_frame_keys(report);
}
