#include "cli/why/evidence.h"

#include <sys/param.h>

#include "cli/remote/hosts.h"
#include "common/text.h"
#include "common/time_text.h"
#include "schema/model/waits.h"

#define UNQUOTED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_@%+=:,./-"

/* A word that has a control character is written as `$'...'`, in which the shell reads \xNN back. */
static void append_word(struct buffer *out, const char *word)
{
    scoped(vector) struct buffer plain = {0}, escaped = {0};
    text_append_plain(&plain, word);
    bool has_controls = strcmp(buffer_text(&plain), word) != 0, is_bare = *word && !word[strspn(word, UNQUOTED)];
    for (const char *at = word; *at; at++)
        if (*at == '\'')
            buffer_put(&escaped, has_controls ? "\\'" : "'\\''");
        else
            buffer_printf(&escaped, *at == '\\' && has_controls ? "%c\\" : "%c", *at);
    buffer_put(out, is_bare ? " " : has_controls ? " $'" : " '");
    text_append_plain(out, buffer_text(&escaped));
    buffer_put(out, is_bare ? "" : "'");
}

static void add_option(struct evidence *out, const char *name, const char *value)
{
    vector_push(&out->options, {name, value ? string_pool_keep(&out->texts, value) : NULL});
}

static void add_time(struct evidence *out, const char *option, int64_t time)
{
    scoped(vector) struct buffer text = {0};
    time_append(&text, time);
    *strchr(buffer_text(&text), ' ') = 'T';
    add_option(out, option, buffer_text(&text));
}

static void add_window(struct evidence *out, struct window window, bool is_base)
{
    add_time(out, is_base ? "base-since" : "since", window.since);
    add_time(out, is_base ? "base-until" : "until", time_round_up(window.until, SECOND));
}

static void add_input(struct evidence *out, const char *path)
{
    if (strcmp(path, default_database()) != 0)
        add_option(out, host_of_input(path) ? "remote" : "input", host_of_input(path) ? host_of_input(path) : path);
}

/* It leaves out the conditions that change nothing. */
static void add_selection(struct evidence *out, const struct finding *finding, bool names_host)
{
    const struct party *party = finding_party(finding);
    bool is_all_of_home = finding_is_all_of_home(finding);
    scoped(vector) struct conditions conditions = {0};
    finding_select(finding, &conditions);
    vector_each (condition, &conditions) {
        if ((!strcmp(condition->option, "host") && (!names_host || host_of_input(finding->history->path))) ||
            (!strcmp(condition->option, party->name_key) && is_all_of_home))
            continue;
        bool is_label = condition->subject == ON_LABEL && !condition->key.option.value &&
                        !strcmp(condition->option, condition->key.name);
        scoped(memory) char *label = xasprintf("%s=%s", condition->option, condition->argument);
        add_option(out, is_label ? "label" : condition->option, is_label ? label : condition->argument);
    }
}

/* Equal windows on both sides will do if the time just before was a usual one. */
static void add_comparison(struct evidence *out, const struct finding *finding)
{
    int64_t length = MIN(finding_length(finding), HOUR);
    if (finding->is_ramp || finding->base.until < finding->window.since - finding->step ||
        finding->base.since > finding->window.since - length) {
        add_window(out, finding->core, false);
        add_window(out, finding->base, true);
        return;
    }
    add_time(out, "at", finding->window.since);
    bool is_in_minutes = length >= 5 * MINUTE;
    scoped(memory) char *text =
        xasprintf("%ld%s", (long)MAX(length / (is_in_minutes ? MINUTE : SECOND), 1), is_in_minutes ? "m" : "s");
    if (length < HOUR)
        add_option(out, "window", text);
}

struct evidence_view {
    const char *verb;
    struct evidence_option options[2];
};

static struct evidence_view view_of_wait(const struct finding *finding)
{
    const char *cause = finding->subject.indicator->cause;
    if (!strcmp(cause, CAUSE_THROTTLED))
        return (struct evidence_view){"timeline", {{"metric", "throttled"}}};
    if (!strcmp(cause, CAUSE_PREEMPTED))
        return (struct evidence_view){"ps", {{"kind", KIND_OFFCPU}, {"split", WAKER_KEY}}};
    return (struct evidence_view){
        "flat", {{"kind", finding->culprit.is_holder ? KIND_BLOCKING : KIND_OFFCPU}, {"own-code", NULL}}};
}

static struct evidence_view view_of(const struct finding *finding)
{
    const char *table = finding->peer_path ? "flat" : "diff";
    switch (finding->type) {
    case FINDING_CODE:
        return (struct evidence_view){table, {{"sort", "total"}}};
    case FINDING_LOAD:
        return (struct evidence_view){.verb = "timeline"};
    case FINDING_NEW:
        return (struct evidence_view){"ps", {{"tree", NULL}}};
    case FINDING_WAIT:
        return view_of_wait(finding);
    case FINDING_MEMORY:
        return (struct evidence_view){table, {{"kind", KIND_RESIDENT}}};
    default:
        return (struct evidence_view){"events", {{"type", "crash,oom"}}};
    }
}

void evidence_make(struct evidence *evidence, const struct finding *finding, bool names_host)
{
    struct evidence_view view = view_of(finding);
    *evidence = (struct evidence){.verb = view.verb};
    for (size_t i = 0; i < COUNT_OF(view.options) && view.options[i].name; i++)
        vector_push(&evidence->options, view.options[i]);
    add_input(evidence, finding->history->path);
    add_selection(evidence, finding, names_host);
    bool is_timeline = !strcmp(view.verb, "timeline");
    if (finding->type == FINDING_WAIT && !is_timeline) {
        scoped(memory) char *label = xasprintf(CAUSE_KEY "=%s", finding->subject.indicator->cause);
        add_option(evidence, "label", label);
    }
    if (!strcmp(view.verb, "diff"))
        add_comparison(evidence, finding);
    else
        add_window(evidence, is_timeline ? window_join(finding->base, finding->window) : finding->window, false);
    if (finding->culprit.is_of_language && (finding->type == FINDING_CODE || finding->type == FINDING_MEMORY))
        add_option(evidence, "no-native", NULL);
}

void evidence_cleanup(struct evidence *evidence)
{
    vector_free(&evidence->options);
    string_pool_free(&evidence->texts);
}

void finding_append_command(struct buffer *out, const struct finding *finding, bool names_host)
{
    scoped(evidence) struct evidence evidence = {0};
    evidence_make(&evidence, finding, names_host);
    buffer_printf(out, "fprofctl %s", evidence.verb);
    vector_each (option, &evidence.options) {
        bool is_input = !strcmp(option->name, "input"), is_remote = !strcmp(option->name, "remote");
        buffer_printf(out, is_input || is_remote ? " -%s" : " --%s", is_input ? "i" : is_remote ? "H" : option->name);
        if (option->value)
            append_word(out, option->value);
    }
}
