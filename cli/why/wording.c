#include "cli/why/wording.h"

#include <math.h>
#include <sys/param.h>

#include "cli/render/numbers.h"
#include "common/text.h"
#include "common/time_text.h"

#define GREATEST_RATIO 100 /* Beyond this, the level before was as good as none. */

enum {
    SHORT_ID = 12 /* of a container, as its runtime shows it */
};

static void append_home(struct buffer *out, const struct party *party)
{
    if (*party->namespace_name)
        buffer_printf(out, "%s/", party->namespace_name);
    if (strcmp(party->home_key, "container") != 0)
        buffer_put(out, party->home);
    else
        buffer_printf(out, "container %.*s", SHORT_ID, party->home);
}

static void append_party(struct buffer *out, const struct finding *finding, bool names_host)
{
    const struct party *party = finding_party(finding);
    bool is_all_of_home = finding_is_all_of_home(finding);
    if (*party->name && (!is_all_of_home || finding->type == FINDING_NEW))
        buffer_printf(out, "%s%s", party->name, *party->home ? " in " : "");
    if (*party->home)
        append_home(out, party);
    if (names_host)
        buffer_printf(out, " on %s", party->host);
}

static void append_level(struct buffer *out, const struct finding *finding, double level)
{
    if (finding->type == FINDING_MEMORY)
        size_append(out, (uint64_t)level);
    else
        buffer_printf(out, "%.*f",
                      level >= 9.95 || level < 0.0005 ? 0
                      : level >= 0.995                ? 1
                      : level >= 0.0995               ? 2
                                                      : 3,
                      level);
}

static void append_levels(struct buffer *out, const struct finding *finding)
{
    buffer_put(out, " (");
    append_level(out, finding, finding->peer_path ? finding->after : finding->before);
    buffer_put(out, finding->peer_path ? " against " : " to ");
    append_level(out, finding, finding->peer_path ? finding->before : finding->after);
    buffer_printf(out, finding->type == FINDING_MEMORY ? ")" : " %s)", finding->subject.indicator->unit);
}

/* `2.3x the`, or `much more` if there is no ratio. */
static void append_ratio(struct buffer *out, const struct finding *finding, const char *after_ratio,
                         const char *without)
{
    double ratio = finding->after / MAX(finding->before, finding->after / (2 * GREATEST_RATIO));
    if (ratio > GREATEST_RATIO)
        buffer_put(out, without);
    else
        buffer_printf(out, "%.*fx %s", ratio < 9.95, ratio, after_ratio);
}

static void append_deaths(struct buffer *out, const struct finding *finding)
{
    bool is_oom = !strcmp(finding->death->type, EVENT_OOM);
    buffer_put(out, is_oom ? " ran out of memory" : " crashed");
    if (finding->after > 1)
        buffer_printf(out, " %.0f times", finding->after);
    buffer_printf(out, " (%s)", finding->death->text);
    if (finding->before > 0)
        buffer_printf(out, ", and %.0f more in the time before", finding->before);
}

static void append_change(struct buffer *out, const struct finding *finding)
{
    bool is_now = finding->goes_on;
    if (finding->type == FINDING_CRASH) {
        append_deaths(out, finding);
        return;
    }
    if (finding->type == FINDING_NEW) {
        buffer_put(out, is_now ? " started to run, and takes " : " ran, and took ");
        append_level(out, finding, finding->after);
        buffer_put(out, " cores");
        return;
    }
    if (finding->type == FINDING_WAIT) {
        buffer_put(out, is_now ? " waits " : " waited ");
        append_ratio(out, finding, "as long", "much longer");
        buffer_printf(out, " %s", finding->subject.indicator->phrase);
    } else if (finding->is_fall) {
        buffer_printf(out, " fell to %.0f%% of its usual CPU", 100 * finding->after / finding->before);
    } else if (finding->type == FINDING_MEMORY) {
        buffer_put(out, is_now ? " holds " : " held ");
        append_ratio(out, finding, "the memory", "much more memory");
    } else {
        buffer_put(out, is_now ? " takes " : " took ");
        append_ratio(out, finding, "the CPU", "much more CPU");
    }
    if (finding->is_of_function)
        buffer_printf(out, " in %s", finding->culprit.name);
    if (finding->peer_path)
        buffer_put(out, finding->type == FINDING_WAIT ? " as its peers" : " of its peers");
    append_levels(out, finding);
}

static void append_round_duration(struct buffer *out, int64_t duration)
{
    static const struct {
        int64_t length;
        const char *name;
    } units[] = {{DAY, "days"}, {HOUR, "h"}, {MINUTE, "min"}, {SECOND, "s"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && duration < 2 * units[i].length)
        i++;
    buffer_printf(out, "%.0f %s", (double)duration / (double)units[i].length, units[i].name);
}

static void append_latest_event(struct buffer *out, const struct finding *finding)
{
    /* A start or a crash is most often the finding itself, or a part of the deploy. */
    static const char *const telling[] = {EVENT_DEPLOY, EVENT_MARK, EVENT_BOOT};
    for (size_t i = 0; i < COUNT_OF(telling) && !finding->peer_path; i++) {
        const struct event *event = finding_event(finding, telling[i]);
        if (!event)
            continue;
        int64_t delay = finding->window.since - finding_event_time(finding, event);
        buffer_put(out, ", ");
        if (delay >= 2 * SECOND && delay > finding->step / 2)
            append_round_duration(out, delay);
        else
            buffer_put(out, "just");
        buffer_printf(out, " after a %s", event->type);
        if (!strcmp(event->type, EVENT_MARK))
            buffer_printf(out, " (%s)", event->text);
        return;
    }
}

void finding_append_headline(struct buffer *out, const struct finding *finding, bool names_host)
{
    scoped(vector) struct buffer line = {0};
    append_party(&line, finding, names_host);
    append_change(&line, finding);
    if (finding->is_ramp || (!finding->goes_on && finding->type != FINDING_CRASH)) {
        buffer_put(&line, !finding->is_ramp ? " for " : finding->is_fall ? ", sinking over " : ", climbing over ");
        append_round_duration(&line,
                              finding->is_ramp ? finding->core.until - finding->window.since : finding_length(finding));
    }
    append_latest_event(&line, finding);
    text_append_plain(out, buffer_text(&line));
}

static void append_culprit(struct buffer *out, const struct finding *finding)
{
    const struct culprit *culprit = &finding->culprit;
    buffer_put(out, finding->type == FINDING_CRASH ? "in " : "");
    buffer_put(out, culprit->name);
    if (culprit->file)
        buffer_printf(out, culprit->line ? " (%s:%u)" : " (%s)", basename(culprit->file), culprit->line);
    double percent = round(100 * culprit->share);
    if (culprit->is_holder)
        buffer_printf(out, " held the lock for %.0f%% of the growth", percent);
    else if (finding->is_of_function)
        buffer_put(out, " grew against the rest of the program");
    else if (finding->type != FINDING_CRASH)
        buffer_printf(out, " is %.0f%% of %s", percent,
                      finding->type == FINDING_NEW ? "that"
                      : finding->peer_path         ? "the difference"
                                                   : "the growth");
}

static void append_effects(struct buffer *out, const struct finding *finding)
{
    for (const struct indicator *indicator = indicators; indicator->unit; indicator++)
        if (finding->effects >> (indicator - indicators) & 1 && !strstr(buffer_text(out), indicator->phrase))
            buffer_printf(out, "%s %s", out->count ? " and" : "it also waited", indicator->phrase);
    if (finding->victims)
        buffer_printf(out, "%s%u %s waited for a CPU", out->count ? "; " : "", finding->victims,
                      finding->victims > 1 ? "others" : "other");
    if (finding->repeats)
        buffer_printf(out, "%sit happened %u times in the window", out->count ? "; " : "", finding->repeats + 1);
}

static void append_line(struct buffer *out, const char *separator, struct buffer *line)
{
    buffer_put(out, line->count ? separator : "");
    text_append_plain(out, buffer_text(line));
    line->count = 0;
}

void finding_append_details(struct buffer *out, const struct finding *finding, const char *separator)
{
    scoped(vector) struct buffer line = {0};
    if (finding->culprit.name)
        append_culprit(&line, finding);
    else if (finding->type == FINDING_LOAD && !finding->is_fall)
        buffer_put(&line, "no one function stands out, so it most likely has more work");
    append_line(out, separator, &line);
    append_effects(&line, finding);
    append_line(out, separator, &line);
}
