#include "cli/web/snapshot.h"

#include <sys/param.h>

#include "cli/commands/flame.h"
#include "cli/commands/output_file.h"
#include "cli/formats/database_metrics.h"
#include "cli/web/findings.h"
#include "cli/web/inquiry.h"
#include "cli/web/page.h"
#include "common/text.h"
#include "common/time_text.h"
#include "schema/model/metrics.h"

/* This many rows by self, and as many by total, get their calls and source. */
enum {
    DETAILED_ROWS = 150,
    DETAILED_ROWS_OF_FINDING = 20,
};

/* One selection: the command line's, or a finding's. */
struct selection_answers {
    const struct invocation *origin;
    struct buffer *answers;
    struct settings settings;
    struct buffer variant; /* the settings that the page may change, as the keys of answers have them */
    bool has_folded, is_comparison;
    struct window compared; /* both sides of a comparison */
};

static void selection_answers_cleanup(struct selection_answers *saved)
{
    vector_free(&saved->settings);
    vector_free(&saved->variant);
}

/* page/ask.js makes the same keys. */
static void add_answer(struct selection_answers *saved, struct inquiry *inquiry, const char *topic, const char *detail)
{
    scoped(memory) char *key = xasprintf("%s?%s#%s", topic, buffer_text(&saved->variant), detail);
    buffer_put(saved->answers, saved->answers->count ? "," : "");
    text_append_json(saved->answers, key);
    buffer_put(saved->answers, ":");
    buffer_put(saved->answers, inquiry_answer(inquiry, ROW_NAMED(topics, topic), detail));
}

static void open_topic(struct selection_answers *saved, struct inquiry *inquiry, const char *topic)
{
    static const struct trim fine = {.min_percent = 0.0005, .limit = 40000};
    const struct request *request = &saved->origin->request;
    *inquiry = (struct inquiry){.subject.whole_flame = request->has_trim ? &request->trim : &fine, .now = request->now};
    inquiry_open(inquiry, ROW_NAMED(topics, topic), saved->origin, &saved->settings);
}

/* Fails if nothing could be loaded. */
static struct error *add_topic(struct selection_answers *saved, const char *topic, const char *detail)
{
    scoped(inquiry) struct inquiry inquiry = {0};
    open_topic(saved, &inquiry, topic);
    add_answer(saved, &inquiry, topic, detail);
    const struct comparison *sides = &inquiry.subject.sides;
    saved->has_folded |= sides->later.profile.coverage.has_folded_plumbing;
    if (sides->base.request && !saved->is_comparison) {
        saved->is_comparison = true;
        saved->compared = window_join(sides->base.profile.coverage.window, sides->later.profile.coverage.window);
    }
    return take(&inquiry.failure);
}

/* The same selection with one more setting. */
static struct selection_answers variant_of(const struct selection_answers *saved, const char *name, const char *value)
{
    struct selection_answers variant = *saved;
    variant.settings = (struct settings){0};
    variant.variant = (struct buffer){0};
    vector_each (setting, &saved->settings)
        vector_push(&variant.settings, *setting);
    buffer_append(&variant.variant, saved->variant.at, saved->variant.count);
    if (name) {
        vector_push(&variant.settings, {name, value});
        buffer_printf(&variant.variant, "%s=%s&", name, value);
    }
    return variant;
}

static void add_variant(const struct selection_answers *saved, const char *topic, const char *name, const char *value)
{
    scoped(selection_answers) struct selection_answers variant = variant_of(saved, name, value);
    error_free(add_topic(&variant, topic, ""));
}

static const char *value_of(const struct settings *settings, const char *name)
{
    vector_each (setting, settings)
        if (!strcmp(setting->name, name))
            return setting->value;
    return NULL;
}

static void add_table(struct selection_answers *saved, uint32_t detailed_rows)
{
    error_free(add_topic(saved, "table", ""));
    if (saved->is_comparison || value_of(&saved->settings, "kind"))
        error_free(add_topic(saved, "table", "total"));
    scoped(inquiry) struct inquiry calls = {0}, source = {0};
    open_topic(saved, &calls, "calls");
    if (calls.failure)
        return;
    open_topic(saved, &source, "source");
    const struct profile *profile = calls.subject.sides.tree.profile;
    scoped(vector) struct rows rows = {0};
    scoped(id_map) struct id_map done = {0};
    view_flat_whole(profile, SORT_SELF, &rows);
    for (enum sort_key key = SORT_SELF; key <= SORT_TOTAL; key++) {
        rows_sort(rows.at, rows.count, profile, key);
        for (uint32_t i = 0; i < rows.count && i < detailed_rows; i++) {
            const struct profile_frame *frame = &profile->frames.at[rows.at[i].frame];
            if (id_map_get(&done, frame_key(frame)))
                continue;
            id_map_set(&done, frame_key(frame), 1);
            scoped(memory) char *number = xasprintf("%lu", frame_key(frame));
            add_answer(saved, &calls, "calls", number);
            add_answer(saved, &source, "source", frame->bare_name);
        }
    }
}

/* The views that differ if plumbing is folded. */
static void add_code_views(struct selection_answers *saved, bool is_folded)
{
    add_variant(saved, "flame", "invert", "");
    error_free(add_topic(saved, "chart", ""));
    for (const struct grouping *grouping = groupings; grouping->name; grouping++)
        if (is_folded || !grouping->spans_modules)
            add_variant(saved, "treemap", "by", grouping->name);
    add_table(saved, DETAILED_ROWS);
}

static void add_timelines(const struct selection_answers *saved, struct window window, bool has_metrics)
{
    scoped(selection_answers) struct selection_answers timeline = variant_of(saved, NULL, NULL);
    scoped(memory) char *since = xasprintf("@%ld", window.since / SECOND),
                        *until = xasprintf("@%ld", window.until / SECOND + 1);
    if (window.since < window.until) {
        vector_push(&timeline.settings, {"since", since});
        vector_push(&timeline.settings, {"until", until});
    }
    error_free(add_topic(&timeline, "timeline", ""));
    for (const struct metric *metric = metrics; has_metrics && metric->name; metric++)
        error_free(add_topic(&timeline, "metric", metric->name));
}

static void add_evidence(const struct selection_answers *whole, const struct why *why, size_t number)
{
    scoped(selection_answers) struct selection_answers saved = {whole->origin, .answers = whole->answers};
    scoped(string_pool) struct string_pool texts = {0};
    finding_page_state(why, &why->findings.at[number], &saved.settings, &texts);
    if (whole->origin->sources.ignores_times)
        vector_push(&saved.settings, {"newer-source", ""});
    buffer_printf(&saved.variant, "finding=%zu&", number);
    const char *view = value_of(&saved.settings, "view"), *key = value_of(&saved.settings, "key");
    if (!strcmp(view, "table"))
        add_table(&saved, DETAILED_ROWS_OF_FINDING);
    else
        add_variant(&saved, view, key ? "split" : NULL, key);
    struct window shown = ALL_TIME;
    error_free(time_parse_window(value_of(&saved.settings, "left"), value_of(&saved.settings, "right"),
                                 whole->origin->request.now, &shown.since, &shown.until));
    shown.until = MIN(shown.until, whole->origin->request.query.selection.window.until - SECOND);
    add_timelines(&saved, shown, true);
}

static void add_history(struct selection_answers *saved)
{
    /* Other labels, such as queries, may say more than the sender means to. */
    static const char *const keys[] = {"process", "program", "unit", "job", "pod", "cause", "waker"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add_variant(saved, "who", "split", keys[i]);
    /* `why` looks at whole processes, so its findings would show what these options leave out. */
    const struct query *query = &saved->origin->request.query;
    scoped(memory) char *narrower =
        option_finer_than_metrics(&(struct query){query->selection, .filters = query->filters});
    if (narrower)
        return;
    scoped(inquiry) struct inquiry findings = {0};
    open_topic(saved, &findings, "findings");
    add_answer(saved, &findings, "findings", "");
    for (size_t i = 0; !findings.failure && i < findings.subject.why.findings.count; i++)
        add_evidence(saved, &findings.subject.why, i);
}

struct error *snapshot_write(struct invocation *origin, const struct contents *contents)
{
    const struct flame_options *options = origin->own;
    static bool left_source_out;
    origin->sources.left_out = &left_source_out;
    origin->request.query.hides_paths = true;
    scoped(vector) struct buffer answers = {0}, page = {0};
    scoped(selection_answers) struct selection_answers saved = {origin, .answers = &answers};
    vector_each (setting, &origin->given)
        if (strcmp(setting->name, "invert") != 0 && !text_ends_with(setting->name, "own-code"))
            vector_push(&saved.settings, *setting);
    TRY(add_topic(&saved, "flame", ""));
    add_code_views(&saved, true);
    if (saved.has_folded) {
        scoped(selection_answers) struct selection_answers unfolded = variant_of(&saved, "no-own-code", "");
        TRY(add_topic(&unfolded, "flame", ""));
        add_code_views(&unfolded, false);
    }
    add_timelines(&saved, saved.is_comparison && !origin->base.inputs.count ? saved.compared : NO_TIME,
                  contents->is_history);
    error_free(add_topic(&saved, "heat", ""));
    if (contents->is_history)
        add_history(&saved);
    if (left_source_out)
        log_line("source that not everyone may read is left out; to include it, give its folder with --source-dir");
    page_append(&page, &(struct page_setup){&origin->given, contents, .answers = buffer_text(&answers)});
    return output_write(options->output, &page);
}
