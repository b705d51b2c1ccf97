#include "cli/why/why_report.h"

#include "cli/render/numbers.h"
#include "cli/why/evidence.h"
#include "cli/why/wording.h"
#include "common/text.h"
#include "common/time_text.h"

enum field {
    TYPE,
    SINCE,
    UNTIL,
    CLOCK,
    LABELS,
    FUNCTION,
    SOURCE_FILE,
    LINE,
    BEFORE,
    AFTER,
    UNIT,
    EVENTS,
    TEXT,
    COMMAND,
    DESCRIPTION,
};

void why_view_cleanup(struct why_view *view)
{
    vector_free(&view->text);
}

static void append_member(struct buffer *out, const char *key, const char *value)
{
    if (!*value)
        return;
    json_next(out);
    buffer_printf(out, "\"%s\": ", key);
    text_append_json(out, value);
}

static void append_labels(struct buffer *out, const struct party *party)
{
    buffer_put(out, "{");
    append_member(out, "host", party->host);
    append_member(out, "namespace", party->namespace_name);
    append_member(out, party->home_key, party->home);
    append_member(out, "unit", strcmp(party->home_key, "unit") ? party->unit : "");
    append_member(out, "job", strcmp(party->name_key, "job") ? "" : party->name);
    append_member(out, "program", party_program(party));
    buffer_put(out, "}");
}

static void append_events(struct buffer *out, const struct finding *finding)
{
    buffer_put(out, "[");
    vector_each (event, &finding->history->events) {
        if (finding->peer_path || !finding_follows(finding, event))
            continue;
        json_next(out);
        buffer_put(out, "{\"time\": ");
        number_append_exact(out, CELL_TIME, finding_event_time(finding, event));
        append_member(out, "type", event->type);
        append_member(out, "text", event->text);
        buffer_put(out, "}");
    }
    buffer_put(out, "]");
}

/* Within one day, the time of day is enough. */
static void append_clock(struct buffer *out, const struct why *why, int64_t time)
{
    enum {
        DATE_SIZE = sizeof("2024-03-01 ") - 1
    };
    scoped(vector) struct buffer text = {0}, end = {0};
    time_append(&text, time);
    time_append(&end, why->asked.until);
    bool is_one_day = !memcmp(text.at, end.at, DATE_SIZE) && why->asked.until - why->asked.since < DAY;
    buffer_put(out, buffer_text(&text) + (is_one_day ? DATE_SIZE : 0));
}

static void append_text(struct buffer *out, const struct why *why, const struct finding *finding, const char *separator)
{
    finding_append_headline(out, finding, why->has_several_hosts);
    finding_append_details(out, finding, separator);
}

static void append_field(struct buffer *out, const struct why *why, const struct finding *finding, enum field field)
{
    static const char *const types[] = {"code", "load", "new", "wait", "memory", "crash"};
    const char *plain[] = {
        [TYPE] = types[finding->type],
        [FUNCTION] = finding->culprit.name,
        [SOURCE_FILE] = finding->culprit.file,
        [UNIT] = finding->subject.indicator ? finding->subject.indicator->unit : "crashes",
        [DESCRIPTION] = NULL,
    };
    if (plain[field])
        buffer_put(out, plain[field]);
    if (field == CLOCK)
        append_clock(out, why, finding->window.since);
    if (field == LABELS)
        append_labels(out, finding_party(finding));
    if (field == BEFORE || field == AFTER)
        buffer_printf(out, finding->type >= FINDING_MEMORY ? "%.0f" : "%.4g",
                      field == BEFORE ? finding->before : finding->after);
    if (field == EVENTS)
        append_events(out, finding);
    if (field == TEXT || field == DESCRIPTION)
        append_text(out, why, finding, field == TEXT ? "; " : "\n");
    if (field == DESCRIPTION)
        buffer_put(out, "\n");
    if (field == COMMAND || field == DESCRIPTION)
        finding_append_command(out, finding, why->has_several_hosts);
    if (field == DESCRIPTION)
        buffer_put(out, "\n");
}

static struct cell read_field(const void *context, size_t row, unsigned field)
{
    struct why_view *view = (struct why_view *)context;
    const struct finding *finding = &view->why->findings.at[row];
    if (field == SINCE || field == UNTIL)
        return (struct cell){.number = field == SINCE ? finding->window.since : finding->window.until};
    if (field == LINE)
        return (struct cell){.number = finding->culprit.line, .is_absent = !finding->culprit.line};
    view->text.count = 0;
    append_field(&view->text, view->why, finding, (enum field)field);
    return (struct cell){buffer_text(&view->text), .number = field == BEFORE || field == AFTER,
                         .is_absent = field == SOURCE_FILE && !finding->culprit.file};
}

static void append_heading(struct buffer *out, const struct why *why)
{
    if (!why->findings.count && why->asked.until - why->earlier.since < MINUTE) {
        buffer_put(out, "Under a minute is stored, which is too little to tell what changed.\n");
        return;
    }
    buffer_put(out, why->findings.count ? "What changed from " : "Nothing changed from ");
    time_append_window(out, why->asked.since, why->asked.until);
    if (why->earlier.until - why->earlier.since >= MINUTE) {
        buffer_put(out, ", against the ");
        duration_append(out, why->earlier.until - why->earlier.since);
        buffer_put(out, " before.\n");
    } else {
        buffer_put(out, ". Nothing older is stored, so its start is taken as usual.\n");
    }
    if (why->omitted)
        buffer_printf(out, "These are the weightiest %zu; a higher --limit shows more.\n", why->findings.count);
}

void report_why(struct report *report, struct why_view *view)
{
    const struct why *why = view->why;
    *report = (struct report){
        .rows_key = "findings", .row_count = why->findings.count, .context = view, .keeps_long_lines = true};
    append_heading(&report->heading, why);
    report_add_number(report, "since", CELL_TIME, why->asked.since);
    report_add_number(report, "until", CELL_TIME, why->asked.until);
    report_add_number(report, "omitted", CELL_COUNT, (int64_t)why->omitted);
    ADD_COLUMNS(report, {"SINCE", NULL, CELL_FIGURE, CLOCK, read_field}, {NULL, "type", CELL_TEXT, TYPE, read_field},
                {NULL, "since", CELL_TIME, SINCE, read_field}, {NULL, "until", CELL_TIME, UNTIL, read_field},
                {NULL, "labels", CELL_JSON, LABELS, read_field}, {NULL, "function", CELL_TEXT, FUNCTION, read_field},
                {NULL, "file", CELL_TEXT, SOURCE_FILE, read_field}, {NULL, "line", CELL_ID, LINE, read_field},
                {NULL, "before", CELL_VALUE, BEFORE, read_field}, {NULL, "after", CELL_VALUE, AFTER, read_field},
                {NULL, "unit", CELL_TEXT, UNIT, read_field}, {NULL, "events", CELL_JSON, EVENTS, read_field},
                {NULL, "text", CELL_TEXT, TEXT, read_field}, {NULL, "command", CELL_TEXT, COMMAND, read_field},
                {"FINDING", NULL, CELL_LIST, DESCRIPTION, read_field});
}
