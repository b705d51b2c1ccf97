#include "cli/render/diff_report.h"

#include <math.h>

#include "cli/render/coverage_text.h"
#include "cli/render/numbers.h"
#include "common/time_text.h"

/* A column's argument is one of these plus an enum sort_key. */
enum {
    BEFORE = 0,
    AFTER = 2,
    CHANGE = 4
};

static const struct change *change_of(const void *context, size_t row)
{
    return &((const struct diff_view *)context)->changes->at[row];
}

static double value_of(const struct change *change, unsigned which)
{
    unsigned key = which % 2;
    return which < AFTER    ? change->before[key]
           : which < CHANGE ? change->after[key]
                            : change->after[key] - change->before[key];
}

static void append_value(struct buffer *out, const struct diff_view *view, double value)
{
    if (view->diff->is_percent)
        number_append(out, CELL_PERCENT, (int64_t)ceil(value * WHOLE_SHARE));
    else
        number_append(out, amount_type(view->base, view->base_selection->kind), llround(value));
}

/* With one significant digit, as a sign cannot go before `<0.1%`. */
static void append_tiny_percent(struct buffer *out, double percent)
{
    buffer_printf(out, "%.*f%%", percent >= 0.0095 ? 2 : percent >= 0.00095 ? 3 : 4, percent);
}

static void append_change(struct buffer *out, const struct diff_view *view, const struct change *change, unsigned key)
{
    double difference = value_of(change, CHANGE + key);
    buffer_put(out, difference == 0 ? "" : change->is_noise[key] ? "~" : "");
    /* A share is shown to a millionth at best. */
    if (view->diff->is_percent && fabs(difference) * WHOLE_SHARE < 1)
        difference = 0;
    buffer_put(out, difference > 0 ? "+" : difference < 0 ? "-" : "");
    double percent = 100 * fabs(difference);
    if (view->diff->is_percent && percent > 0 && percent < 0.05)
        append_tiny_percent(out, percent);
    else
        append_value(out, view, fabs(difference));
}

static void append_factor(struct buffer *out, const struct change *change, unsigned key)
{
    double before = change->before[key], after = change->after[key];
    if (before > 0 && after > 0)
        buffer_printf(out, "x%.*f", after / before < 10 ? 2 : 0, after / before);
    else
        buffer_put(out, after > 0 ? "new" : before > 0 ? "gone" : "");
}

static struct cell styled(struct diff_view *view, size_t row, unsigned key)
{
    const struct change *change = change_of(view, row);
    enum style style = change->is_noise[key]                      ? STYLE_FAINT
                       : change->after[key] > change->before[key] ? STYLE_HOT
                                                                  : STYLE_GOOD;
    return (struct cell){buffer_text(&view->scratch), .style = style,
                         .is_absent = view->later.rows.at[row].omitted && key == SORT_SELF};
}

static struct cell read_words(const void *context, size_t row, unsigned which)
{
    struct diff_view *view = (struct diff_view *)context;
    view->scratch.count = 0;
    if (which >= CHANGE)
        append_change(&view->scratch, view, change_of(view, row), which % 2);
    else
        append_value(&view->scratch, view, value_of(change_of(view, row), which));
    struct cell cell = styled(view, row, which % 2);
    cell.style = which >= CHANGE ? cell.style : STYLE_PLAIN;
    return cell;
}

static struct cell read_factor(const void *context, size_t row, unsigned key)
{
    struct diff_view *view = (struct diff_view *)context;
    view->scratch.count = 0;
    append_factor(&view->scratch, change_of(view, row), key);
    return styled(view, row, key);
}

static struct cell read_base_count(const void *view, size_t row, unsigned key)
{
    return (struct cell){.number = (int64_t)change_of(view, row)->base[key].count};
}

static struct cell read_base_value(const void *context, size_t row, unsigned key)
{
    const struct diff_view *view = context;
    return (struct cell){.number = kind_value(view->base_selection->kind, change_of(view, row)->base[key])};
}

/* In thousandths, for each run or second if the bytes are. */
static struct cell read_count_change(const void *context, size_t row, unsigned key)
{
    const struct diff_view *view = context;
    const struct diff *diff = view->diff;
    double before = (double)change_of(view, row)->base[key].count;
    double after = (double)row_tally(&view->later.rows.at[row], key).count;
    double change = diff->is_percent ? after - before : after * diff->scale - before * diff->base_scale;
    return (struct cell){.number = llround(change * 1000)};
}

static struct cell read_allocations(const void *context, size_t row, unsigned key)
{
    struct diff_view *view = (struct diff_view *)context;
    int64_t change = llround((double)read_count_change(context, row, key).number / 1000);
    view->scratch.count = 0;
    buffer_put(&view->scratch, change > 0 ? "+" : "");
    number_append(&view->scratch, CELL_COUNT, change);
    return styled(view, row, key);
}

static struct cell read_base_weight(const void *view, size_t row, unsigned key)
{
    return (struct cell){.number = change_of(view, row)->base[key].weight};
}

/* The number is in thousandths of what append_unit_of_change names. */
static struct cell read_change(const void *context, size_t row, unsigned key)
{
    const struct diff_view *view = context;
    double change = value_of(change_of(view, row), CHANGE + key);
    return (struct cell){.number = llround(view->diff->is_percent ? change * 100 * 1000 : change)};
}

static struct cell read_noise(const void *view, size_t row, unsigned key)
{
    return (struct cell){.number = change_of(view, row)->is_noise[key]};
}

/* What follows a value, to say what it is a measure of. */
static void append_measure(struct buffer *out, const struct diff_view *view)
{
    enum measure measure = view->diff->measure;
    if (measure == MEASURE_SHARE)
        buffer_put(out, " of the total");
    else if (view->diff->is_percent)
        buffer_printf(out, " of a %s", rate_holder(view->later.query->selection.kind));
    else if (measure != MEASURE_AMOUNT)
        buffer_put(out, measure == MEASURE_RATE ? " per second" : " per run");
}

static void append_unit_of_change(struct buffer *out, const struct diff_view *view)
{
    buffer_put(out, view->diff->is_percent   ? "percent"
                    : view->base->is_untimed ? view->later.query->selection.kind->unit
                                             : "microseconds");
    append_measure(out, view);
}

static void append_whole_change(struct buffer *out, const struct diff_view *view)
{
    struct change whole = diff_whole_change(view->diff);
    buffer_put(out, "In all: ");
    append_value(out, view, whole.before[SORT_TOTAL]);
    buffer_put(out, " to ");
    append_value(out, view, whole.after[SORT_TOTAL]);
    append_measure(out, view);
    buffer_put(out, ", ");
    append_factor(out, &whole, SORT_TOTAL);
    if (diff_has_noise(view->diff))
        buffer_put(out,
                   whole.is_noise[SORT_TOTAL] ? ", which may be sampling noise" : ", which is beyond sampling noise");
}

static void write_heading(struct buffer *out, const struct diff_view *view)
{
    out->count = 0;
    if (view->diff->moment.description)
        buffer_printf(out, "At:     %s\n", view->diff->moment.description);
    buffer_put(out, "Before: ");
    describe_coverage(out, view->base, view->base_selection);
    buffer_put(out, "After:  ");
    describe_coverage(out, &view->later.profile->coverage, &view->later.query->selection);
    if (view->diff->measure == MEASURE_SHARE)
        buffer_put(out, "Shares of each total");
    else
        append_whole_change(out, view);
    buffer_put(out, diff_has_noise(view->diff) ? "\nBelow, ~ marks each change that may be sampling noise.\n" : "\n");
}

static void add_keys(struct report *report, struct diff_view *view)
{
    const struct coverage *base = view->base;
    scoped(vector) struct buffer unit = {0};
    append_unit_of_change(&unit, view);
    report_add_text(report, "change_unit", string_pool_take(&view->texts, &unit));
    if (base->is_approximate && !view->later.profile->coverage.is_approximate)
        report_add_text(report, "approximate", APPROXIMATE_JAVA);
    if (view->diff->measure == MEASURE_PER_RUN) {
        report_add_number(report, "runs", CELL_COUNT, view->later.profile->coverage.runs);
        report_add_number(report, "base_runs", CELL_COUNT, base->runs);
    }
    if (base->is_untimed) {
        report_add_number(report, "base_total", CELL_THOUSANDTHS, base->total.weight);
        ADD_COLUMNS(report, {NULL, "base_self", CELL_THOUSANDTHS, SORT_SELF, read_base_weight},
                    {NULL, "base_total", CELL_THOUSANDTHS, SORT_TOTAL, read_base_weight});
    } else {
        report_add_number(report, "base_total", CELL_COUNT, kind_value(view->base_selection->kind, base->total));
        report_add_number(report, "base_total_ns", CELL_DURATION, base->total.weight);
        ADD_COLUMNS(report, {NULL, "base_self", CELL_COUNT, SORT_SELF, read_base_value},
                    {NULL, "base_total", CELL_COUNT, SORT_TOTAL, read_base_value},
                    {NULL, "base_self_ns", CELL_DURATION, SORT_SELF, read_base_weight},
                    {NULL, "base_total_ns", CELL_DURATION, SORT_TOTAL, read_base_weight});
    }
    if (kind_is_heap(view->base_selection->kind))
        ADD_COLUMNS(report, {NULL, "base_count", CELL_COUNT, SORT_SELF, read_base_count},
                    {NULL, "count_change", CELL_THOUSANDTHS, SORT_SELF, read_count_change});
    if (view->diff->moment.description)
        report_add_number(report, "at", CELL_TIME, view->diff->moment.time);
    if (coverage_has_window(base)) {
        report_add_number(report, "base_since", CELL_TIME, base->window.since);
        report_add_number(report, "base_until", CELL_TIME, base->window.until);
    }
    ADD_COLUMNS(report, {NULL, "self_change", CELL_THOUSANDTHS, SORT_SELF, read_change},
                {NULL, "total_change", CELL_THOUSANDTHS, SORT_TOTAL, read_change},
                {NULL, "self_is_noise", CELL_FLAG, SORT_SELF, read_noise},
                {NULL, "total_is_noise", CELL_FLAG, SORT_TOTAL, read_noise});
}

static void add_change(struct report *report, struct diff_view *view, const char *title)
{
    write_heading(&report->heading, view);
    add_keys(report, view);
    unsigned key = view->key;
    ADD_COLUMNS(report, {title, NULL, CELL_FIGURE, CHANGE + key, read_words},
                {kind_is_heap(view->base_selection->kind) ? "ALLOCS" : NULL, NULL, CELL_FIGURE, key, read_allocations},
                {"", NULL, CELL_FIGURE, key, read_factor}, {"BEFORE", NULL, CELL_FIGURE, BEFORE + key, read_words},
                {"AFTER", NULL, CELL_FIGURE, AFTER + key, read_words});
}

void report_group_diff(struct report *report, struct diff_view *view)
{
    start_group_report(report, &view->later);
    add_change(report, view, "CHANGE");
    add_group_columns(report, &view->later.query->splits);
}

void report_diff(struct report *report, struct diff_view *view)
{
    static const char *const titles[] = {[SORT_SELF] = "SELF", [SORT_TOTAL] = "TOTAL"};
    start_code_report(report, &view->later, view->is_tree);
    add_change(report, view, titles[view->key]);
    unsigned other = view->key ^ 1;
    ADD_COLUMNS(report, {titles[other], NULL, CELL_FIGURE, CHANGE + other, read_words},
                {"BEFORE", NULL, CELL_WIDE_FIGURE, BEFORE + other, read_words},
                {"AFTER", NULL, CELL_WIDE_FIGURE, AFTER + other, read_words});
    finish_code_report(report, &view->later);
}
