#include "cli/render/spans_report.h"

#include "cli/render/colours.h"
#include "cli/render/screen.h"
#include "common/clock.h"

enum {
    WIDE_SCREEN = 120
};

enum span_field {
    SPAN_NAME,
    SPAN_NAMESPACE,
    SPAN_MODULE,
    SPAN_LEVEL,
    SPAN_START,
    SPAN_END,
    SPAN_LENGTH,
    SPAN_LEAF,
    SPAN_COUNT,
    SPAN_WEIGHT,
    SPAN_PID,
    SPAN_TID,
    SPAN_THREAD,
};

static struct cell read_code(const void *context, size_t row, unsigned field)
{
    const struct spans_view *view = context;
    const struct profile_frame *frame = &view->base.profile->frames.at[view->spans->at[row].frame];
    if (field == SPAN_MODULE)
        return (struct cell){.text = frame->module, .style = STYLE_FAINT};
    if (field == SPAN_NAMESPACE)
        return (struct cell){.text = frame->namespace_name};
    return (struct cell){.text = frame->name, .style = frame->origin == ORIGIN_KERNEL ? STYLE_KERNEL : STYLE_PLAIN};
}

static struct cell read_thread(const void *context, size_t row, unsigned field)
{
    const struct spans_view *view = context;
    uint32_t thread = view->spans->samples.at[view->spans->at[row].first].thread;
    const struct profile_frame *frame = &view->base.profile->frames.at[thread];
    if (field == SPAN_THREAD)
        return (struct cell){.text = frame->bare_name};
    return (struct cell){.number = field == SPAN_PID ? frame->pid : frame->tid};
}

static struct cell read_time(const void *context, size_t row, unsigned field)
{
    const struct spans *spans = ((const struct spans_view *)context)->spans;
    struct window window = span_window(spans, &spans->at[row]);
    if (field == SPAN_LENGTH)
        return (struct cell){.number = (int64_t)((uint64_t)window.until - (uint64_t)window.since)};
    return (struct cell){.number = field == SPAN_START ? window.since : window.until};
}

static struct cell read_call(const void *context, size_t row, unsigned field)
{
    const struct spans *spans = ((const struct spans_view *)context)->spans;
    const struct span *span = &spans->at[row];
    if (field == SPAN_WEIGHT)
        return (struct cell){.number = span_total(spans, span).weight};
    return (struct cell){.number = field == SPAN_LEVEL  ? span->level
                                   : field == SPAN_LEAF ? span->is_leaf
                                                        : span->count};
}

static struct nesting read_nesting(const void *context, size_t row)
{
    return (struct nesting){((const struct spans_view *)context)->spans->at[row].level, false};
}

static void add_keys(struct report *report, const struct coverage *coverage)
{
    ADD_COLUMNS(report, {NULL, "name", CELL_TEXT, SPAN_NAME, read_code},
                {NULL, "namespace", CELL_TEXT, SPAN_NAMESPACE, read_code},
                {NULL, "module", CELL_TEXT, SPAN_MODULE, read_code}, {NULL, "level", CELL_ID, SPAN_LEVEL, read_call},
                {NULL, "start", CELL_TIME, SPAN_START, read_time}, {NULL, "end", CELL_TIME, SPAN_END, read_time},
                {NULL, "length", CELL_TIME, SPAN_LENGTH, read_time}, {NULL, "leaf", CELL_FLAG, SPAN_LEAF, read_call});
    if (coverage->is_untimed)
        ADD_COLUMNS(report, {NULL, "total", CELL_THOUSANDTHS, SPAN_WEIGHT, read_call});
    else
        ADD_COLUMNS(report, {NULL, "total", CELL_COUNT, SPAN_COUNT, read_call},
                    {NULL, "total_ns", CELL_DURATION, SPAN_WEIGHT, read_call});
    ADD_COLUMNS(report, {NULL, "pid", CELL_ID, SPAN_PID, read_thread}, {NULL, "tid", CELL_ID, SPAN_TID, read_thread},
                {NULL, "thread", CELL_TEXT, SPAN_THREAD, read_thread});
}

/* A narrow terminal leaves out what the other columns imply, to make room for names. */
static void add_titles(struct report *report, const struct profile_view *base)
{
    struct window window = base->profile->coverage.window;
    enum cell_type time = (uint64_t)window.until - (uint64_t)window.since > DAY ? CELL_TIME : CELL_CLOCK;
    time = base->profile->coverage.has_own_clock ? CELL_SECONDS : time;
    bool is_wide = !screen_width() || screen_width() >= WIDE_SCREEN;
    ADD_COLUMNS(report, {"TID", NULL, CELL_ID, SPAN_TID, read_thread},
                {is_wide ? "THREAD" : NULL, NULL, CELL_TEXT, SPAN_THREAD, read_thread},
                {"START", NULL, time, SPAN_START, read_time}, {is_wide ? "END" : NULL, NULL, time, SPAN_END, read_time},
                {"LENGTH", NULL, CELL_DURATION, SPAN_LENGTH, read_time},
                {"LEVEL", NULL, CELL_ID, SPAN_LEVEL, read_call}, {"LEAF", NULL, CELL_FLAG, SPAN_LEAF, read_call},
                {is_wide && !base->query->ignores_modules ? "MODULE" : NULL, NULL, CELL_TEXT, SPAN_MODULE, read_code},
                {base->query->grouping->title, NULL, CELL_TEXT, SPAN_NAME, read_code});
}

void report_spans(struct report *report, const struct spans_view *view, bool is_for_people)
{
    start_report(report, &view->base, "rows");
    report->row_count = view->spans->count;
    report->nesting = is_for_people ? read_nesting : NULL;
    add_keys(report, &view->base.profile->coverage);
    add_titles(report, &view->base);
}

static struct cell read_colour(const void *context, size_t row, unsigned argument __attribute__((unused)))
{
    const struct spans_view *view = context;
    return (struct cell){.text = frame_colour(&view->base.profile->frames.at[view->spans->at[row].frame])};
}

void report_spans_for_chart(struct report *report, const struct spans_view *view)
{
    report_spans(report, view, false);
    report_keep_keys(report, (const char *[]){"name", "module", "level", "start", "end", "tid", "thread", NULL});
    ADD_COLUMNS(report, {"LENGTH", NULL, CELL_DURATION, SPAN_LENGTH, read_time},
                {NULL, "samples", CELL_COUNT, SPAN_COUNT, read_call}, {NULL, "colour", CELL_TEXT, 0, read_colour});
}
