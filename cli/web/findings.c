#include "cli/web/findings.h"

#include <sys/param.h>

#include "cli/commands/output.h"
#include "cli/remote/hosts.h"
#include "cli/web/inquiry.h"
#include "cli/web/page.h"
#include "cli/why/evidence.h"
#include "cli/why/why_report.h"
#include "cli/why/wording.h"
#include "common/text.h"
#include "common/time_text.h"

enum {
    FINDINGS_MAX = 20
};

struct error *findings_load(struct topic_state *subject)
{
    const struct request *request = &subject->invocation.request;
    scoped(vector) struct history_parts parts = {0};
    why_list_parts(request->query.selection.window, request->now, request->wants_fine, &parts);
    struct error *error = hosts_fetch_parts(&parts);
    if (!error)
        error = why_find(&subject->why,
                         &(struct why_request){request->inputs.at, request->inputs.count, &request->query.selection,
                                               FINDINGS_MAX, request->wants_fine});
    hosts_release_parts();
    return error;
}

static void add_times(struct settings *out, struct string_pool *texts, const char *since, const char *until,
                      struct window window)
{
    const char *names[] = {since, until};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        scoped(vector) struct buffer text = {0};
        time_append(&text, i ? time_round_up(window.until, SECOND) : window.since);
        *strchr(buffer_text(&text), ' ') = 'T';
        vector_push(out, {names[i], string_pool_take(texts, &text)});
    }
}

static const char *view_for(const char *verb)
{
    return !strcmp(verb, "ps") ? "who" : !strcmp(verb, "timeline") ? "flame" : !strcmp(verb, "events") ? verb : "table";
}

void finding_page_state(const struct why *why, const struct finding *finding, struct settings *out,
                        struct string_pool *texts)
{
    scoped(evidence) struct evidence evidence = {0};
    evidence_make(&evidence, finding, why->has_several_hosts);
    vector_push(out, {"view", view_for(evidence.verb)});
    bool names_host = false;
    vector_each (option, &evidence.options) {
        const char *name = option->name, *value = option->value ? string_pool_keep(texts, option->value) : "";
        names_host |= !strcmp(name, "host");
        if (!strcmp(name, "at")) {
            /* The views that take no base need a window too. */
            add_times(out, texts, "since", "until", finding->core);
            add_times(out, texts, "base-since", "base-until", finding->base);
        } else if (!strcmp(name, "tree") || !strcmp(name, "split")) {
            vector_push(out, {"key", *value ? value : "job,program"});
        } else if (!strcmp(name, "sort")) {
            vector_push(out, {"order", value});
        } else if (!strcmp(name, "metric") ||
                   (page_option(name) && strcmp(name, "window") != 0 && strcmp(name, "own-code") != 0)) {
            vector_push(out, {name, value});
        }
    }
    /* The command reads one host's input, and the page reads all. */
    if (why->has_several_hosts && !names_host)
        vector_push(out, {"host", string_pool_keep(texts, finding_party(finding)->host)});
    /* The function that holds memory seldom touches it itself. */
    if (finding->type == FINDING_MEMORY)
        vector_push(out, {"order", "total"});
    if (finding->culprit.name)
        vector_push(out, {"function", string_pool_keep(texts, finding->culprit.name)});
    bool has_base = finding->base.since < finding->base.until;
    struct window shown = has_base ? window_join(finding->base, finding->window) : finding->window;
    int64_t margin = MAX((shown.until - shown.since) / 2, MINUTE);
    add_times(out, texts, "left", "right", (struct window){shown.since - margin, shown.until + margin});
}

static struct cell read_state(const void *context, size_t row, unsigned argument __attribute__((unused)))
{
    struct why_view *view = (struct why_view *)context;
    scoped(vector) struct settings state = {0};
    scoped(string_pool) struct string_pool texts = {0};
    finding_page_state(view->why, &view->why->findings.at[row], &state, &texts);
    view->text.count = 0;
    buffer_put(&view->text, "[");
    vector_each (setting, &state)
        json_append_pair(&view->text, setting->name, setting->value);
    buffer_put(&view->text, "]");
    return (struct cell){.text = buffer_text(&view->text)};
}

static struct cell read_lines(const void *context, size_t row, unsigned argument __attribute__((unused)))
{
    struct why_view *view = (struct why_view *)context;
    view->text.count = 0;
    finding_append_headline(&view->text, &view->why->findings.at[row], view->why->has_several_hosts);
    finding_append_details(&view->text, &view->why->findings.at[row], "\n");
    buffer_put(&view->text, "\n");
    return (struct cell){.text = buffer_text(&view->text)};
}

struct error *findings_answer(struct topic_state *subject, const char *detail __attribute__((unused)))
{
    scoped(why_view) struct why_view view = {.why = &subject->why};
    scoped(report) struct report report = {0};
    report_why(&report, &view);
    /* The others have paths, which a saved page must not. */
    report_keep_keys(&report, (const char *[]){"type", "since", "function", "line", NULL});
    ADD_COLUMNS(&report, {NULL, "lines", CELL_LIST, 0, read_lines}, {NULL, "state", CELL_JSON, 0, read_state});
    return output_render(&subject->invocation.report, &report);
}
