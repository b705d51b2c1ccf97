#include "cli/render/profile_columns.h"

#include <ctype.h>

#include "cli/render/coverage_text.h"
#include "cli/render/numbers.h"
#include "common/text.h"

enum {
    WARM_SHARE = WHOLE_SHARE / 100,
    HOT_SHARE = WHOLE_SHARE / 10,
};

void start_report(struct report *report, const struct profile_view *view, const char *rows_key)
{
    const struct coverage *coverage = &view->profile->coverage;
    *report = (struct report){.rows_key = rows_key, .row_count = view->rows.count, .context = view};
    describe_coverage(&report->heading, coverage, &view->query->selection);
    report_add_text(report, "unit", view->query->selection.kind->unit);
    if (coverage->is_untimed) {
        report_add_number(report, "total", CELL_THOUSANDTHS, coverage->total.weight);
    } else {
        report_add_number(report, "total", CELL_COUNT, kind_value(view->query->selection.kind, coverage->total));
        report_add_number(report, "total_ns", CELL_DURATION, coverage->total.weight);
    }
    if (kind_is_heap(view->query->selection.kind))
        report_add_number(report, "count", CELL_COUNT, (int64_t)coverage->total.count);
    if (coverage_has_window(coverage)) {
        report_add_number(report, "since", CELL_TIME, coverage->window.since);
        report_add_number(report, "until", CELL_TIME, coverage->window.until);
    }
    report_add_number(report, "folded", CELL_COUNT, (int64_t)coverage->folded);
    report_add_number(report, "longest_slot_ns", CELL_DURATION, coverage->longest_slot);
    report_add_number(report, "lost", CELL_COUNT, (int64_t)coverage->lost);
    if (coverage->untracked)
        report_add_number(report, "untracked", CELL_THOUSANDTHS, coverage->untracked);
    if (coverage->damaged)
        report_add_number(report, "damaged", CELL_COUNT, (int64_t)coverage->damaged);
    if (coverage->is_approximate)
        report_add_text(report, "approximate", APPROXIMATE_JAVA);
    if (coverage->has_folded_plumbing) {
        report_add_number(report, "folded_plumbing", CELL_FLAG, true);
        report->advice = "Start-up and interpreter frames are folded; --no-own-code shows them.\n";
    }
    if (coverage->has_folded_labels)
        report_add_number(report, "folded_labels", CELL_FLAG, true);
    report_add_number(report, "incomplete", CELL_COUNT, (int64_t)coverage->incomplete);
}

static struct tally tally_of(const struct profile_view *view, size_t row, enum sort_key which)
{
    return row_tally(&view->rows.at[row], which);
}

struct cell read_count(const void *view, size_t row, unsigned which)
{
    return (struct cell){.number = (int64_t)tally_of(view, row, which).count};
}

static struct cell read_value(const void *context, size_t row, unsigned which)
{
    const struct profile_view *view = context;
    return (struct cell){.number = kind_value(view->query->selection.kind, tally_of(view, row, which))};
}

struct cell read_weight(const void *view, size_t row, unsigned which)
{
    return (struct cell){.number = tally_of(view, row, which).weight};
}

/* A blank where there is nothing lets the eye find the rest. */
static struct cell read_time(const void *view, size_t row, unsigned which)
{
    struct cell cell = read_weight(view, row, which);
    cell.is_absent = !cell.number;
    return cell;
}

struct cell read_share(const void *context, size_t row, unsigned which)
{
    const struct profile_view *view = context;
    int64_t weight = tally_of(view, row, which).weight;
    int64_t share = share_of((double)weight, (double)view->profile->coverage.total.weight);
    enum style style = share >= HOT_SHARE ? STYLE_HOT : share >= WARM_SHARE ? STYLE_WARM : STYLE_FAINT;
    return (struct cell){.number = share ? share : weight > 0,
                         .style = style,
                         .is_absent = view->rows.at[row].omitted && which == SORT_SELF};
}

enum frame_field {
    FIELD_NAME,
    FIELD_BARE_NAME,
    FIELD_MODULE,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_PID,
    FIELD_TID,
    FIELD_COUNT,
};

static struct cell frame_cell(const struct profile_frame *frame, enum frame_field field)
{
    switch (field) {
    case FIELD_NAME:
        return (struct cell){.text = frame->name, .style = frame->origin == ORIGIN_KERNEL ? STYLE_KERNEL : STYLE_PLAIN};
    case FIELD_BARE_NAME:
        return (struct cell){.text = frame->bare_name};
    case FIELD_MODULE:
        return (struct cell){.text = frame->module, .style = STYLE_FAINT};
    case FIELD_FILE:
        return (struct cell){.text = frame->file};
    case FIELD_LINE:
        return (struct cell){.number = frame->line};
    case FIELD_PID:
        return (struct cell){.number = frame->pid, .is_absent = !frame->is_task};
    default:
        return (struct cell){.number = frame->tid, .is_absent = !frame->tid};
    }
}

static struct cell read_frame(const void *context, size_t row, unsigned field)
{
    const struct profile_view *view = context;
    return frame_cell(&view->profile->frames.at[view->rows.at[row].frame], field);
}

/* The argument is level * FIELD_COUNT + field, with the outermost group at level 0. */
static struct cell read_group(const void *context, size_t row, unsigned argument)
{
    const struct profile_view *view = context;
    uint32_t node = view->rows.at[row].node;
    for (unsigned level = view->profile->group_levels - 1; level > argument / FIELD_COUNT; level--)
        node = view->profile->nodes.at[node].parent;
    return frame_cell(profile_frame_of(view->profile, node), argument % FIELD_COUNT);
}

static struct cell read_tree_label(const void *context, size_t index, unsigned field)
{
    static struct buffer label;
    const struct profile_view *view = context;
    const struct row *row = &view->rows.at[index];
    struct cell cell = read_frame(view, index, field);
    if (row->depth <= view->profile->group_levels)
        cell.style = STYLE_STRONG;
    label.count = 0;
    if (row->omitted)
        buffer_printf(&label, "(%u more)", row->omitted);
    else if (row->folded)
        buffer_printf(&label, "(%u folded) %s", row->folded, cell.text);
    return label.count ? (struct cell){.text = buffer_text(&label), .style = row->omitted ? STYLE_FAINT : cell.style}
                       : cell;
}

static struct cell read_folded(const void *view, size_t row, unsigned argument __attribute__((unused)))
{
    uint32_t folded = ((const struct profile_view *)view)->rows.at[row].folded;
    return (struct cell){.number = folded, .is_absent = !folded};
}

static struct nesting read_nesting(const void *context, size_t row)
{
    const struct profile_view *view = context;
    return (struct nesting){view->rows.at[row].depth, view->rows.at[row].omitted > 0};
}

static void add_code_keys(struct report *report, const struct grouping *grouping)
{
    ADD_COLUMNS(report, {NULL, "name", CELL_TEXT, FIELD_NAME, read_frame},
                {NULL, "module", CELL_TEXT, FIELD_MODULE, read_frame});
    if (grouping->has_place)
        ADD_COLUMNS(report, {NULL, "function", CELL_TEXT, FIELD_BARE_NAME, read_frame},
                    {NULL, "file", CELL_TEXT, FIELD_FILE, read_frame}, {NULL, "line", CELL_ID, FIELD_LINE, read_frame});
}

static bool is_untimed(const struct report *report)
{
    return ((const struct profile_view *)report->context)->profile->coverage.is_untimed;
}

static const struct kind *kind_of(const struct report *report)
{
    return ((const struct profile_view *)report->context)->query->selection.kind;
}

struct column amount_column(const struct report *report, enum sort_key which)
{
    enum cell_type type =
        amount_type(&((const struct profile_view *)report->context)->profile->coverage, kind_of(report));
    return (struct column){type == CELL_DURATION ? "TIME"
                           : type == CELL_SIZE   ? "SIZE"
                                                 : "COUNT",
                           NULL, type, which, read_time};
}

static struct cell read_allocations(const void *view, size_t row, unsigned which)
{
    struct cell cell = read_count(view, row, which);
    cell.is_absent = !cell.number;
    return cell;
}

struct column allocations_column(const struct report *report, enum sort_key which)
{
    return (struct column){kind_is_heap(kind_of(report)) ? "ALLOCS" : NULL, NULL, CELL_COUNT, which, read_allocations};
}

void add_value_keys(struct report *report)
{
    if (is_untimed(report))
        ADD_COLUMNS(report, {NULL, "self", CELL_THOUSANDTHS, SORT_SELF, read_weight},
                    {NULL, "total", CELL_THOUSANDTHS, SORT_TOTAL, read_weight});
    else
        ADD_COLUMNS(report, {NULL, "self", CELL_COUNT, SORT_SELF, read_value},
                    {NULL, "total", CELL_COUNT, SORT_TOTAL, read_value},
                    {NULL, "self_ns", CELL_DURATION, SORT_SELF, read_weight},
                    {NULL, "total_ns", CELL_DURATION, SORT_TOTAL, read_weight});
    if (kind_is_heap(kind_of(report)))
        ADD_COLUMNS(report, {NULL, "count", CELL_COUNT, SORT_SELF, read_count},
                    {NULL, "total_count", CELL_COUNT, SORT_TOTAL, read_count});
}

const char *split_title(struct report *report, const struct split *split)
{
    scoped(memory) char *name = xstrdup(split->name);
    for (char *at = name; *at; at++)
        *at = (char)(isascii(*at) ? toupper(*at) : *at);
    scoped(vector) struct buffer title = {0};
    text_append_plain(&title, name);
    return string_pool_take(&report->texts, &title);
}

static void add_name_column(struct report *report, const struct split *split, unsigned field)
{
    scoped(vector) struct buffer key = {0};
    text_append_plain(&key, split->name);
    ADD_COLUMNS(
        report, {split_title(report, split), NULL, CELL_TEXT, field, read_group},
        {NULL, string_pool_take(&report->texts, &key), split->has_pid ? CELL_TEXT : CELL_LABEL, field, read_group});
}

static struct cell read_group_name(const void *context, size_t row, unsigned argument __attribute__((unused)))
{
    static struct buffer name;
    const struct profile_view *view = context;
    name.count = 0;
    if (view->profile->group_levels)
        profile_append_group_name(&name, view->profile, view->rows.at[row].node);
    return (struct cell){.text = buffer_text(&name)};
}

void add_group_name_key(struct report *report)
{
    ADD_COLUMNS(report, {NULL, "group", CELL_TEXT, 0, read_group_name});
}

void add_frame_name_column(struct report *report, const char *title, const char *key)
{
    ADD_COLUMNS(report, {title, key, CELL_TEXT, FIELD_NAME, read_frame});
}

void add_group_columns(struct report *report, const struct split_list *list)
{
    bool has_pid = false;
    for (unsigned level = 0; level < list->count; level++) {
        const struct split *split = &list->at[level];
        unsigned fields = level * FIELD_COUNT;
        if (split->has_pid && !has_pid)
            ADD_COLUMNS(report, {"PID", "pid", CELL_ID, fields + FIELD_PID, read_group});
        if (split->has_tid)
            ADD_COLUMNS(report, {"TID", "tid", CELL_ID, fields + FIELD_TID, read_group});
        add_name_column(report, split, fields + FIELD_BARE_NAME);
        has_pid |= split->has_pid;
    }
}

void start_code_report(struct report *report, const struct profile_view *view, bool is_tree)
{
    start_report(report, view, is_tree ? "roots" : "rows");
    add_code_keys(report, view->query->grouping);
    add_value_keys(report);
    if (!is_tree)
        return;
    report->nesting = read_nesting;
    ADD_COLUMNS(report, {NULL, "pid", CELL_ID, FIELD_PID, read_frame}, {NULL, "tid", CELL_ID, FIELD_TID, read_frame},
                {NULL, "folded", CELL_COUNT, 0, read_folded});
}

void finish_code_report(struct report *report, const struct profile_view *view)
{
    const struct query *query = view->query;
    if (!report->nesting)
        add_group_columns(report, &query->splits);
    if (!query->ignores_modules && !query->grouping->spans_modules)
        ADD_COLUMNS(report, {"MODULE", NULL, CELL_TEXT, FIELD_MODULE, read_frame});
    ADD_COLUMNS(report,
                {query->grouping->title, NULL, CELL_TEXT, FIELD_NAME, report->nesting ? read_tree_label : read_frame});
}

void start_group_report(struct report *report, const struct profile_view *view)
{
    start_report(report, view, "rows");
    ADD_COLUMNS(report, {NULL, "name", CELL_TEXT, FIELD_BARE_NAME, read_frame});
    add_value_keys(report);
}

void start_group_tree_report(struct report *report, const struct profile_view *view)
{
    start_group_report(report, view);
    report->rows_key = "roots";
    report->nesting = read_nesting;
    ADD_COLUMNS(report, {NULL, "pid", CELL_ID, FIELD_PID, read_frame});
}

void finish_group_tree_report(struct report *report)
{
    ADD_COLUMNS(report, {"PROCESS", NULL, CELL_TEXT, FIELD_NAME, read_tree_label});
}
