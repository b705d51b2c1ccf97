#include "cli/web/snapshot.h"

#include "cli/commands/flame.h"
#include "cli/commands/output.h"
#include "cli/web/inquiry.h"
#include "cli/web/page.h"
#include "common/text.h"

enum {
    DETAILED_ROWS = 150 /* this many rows by self, and as many by total, get their calls and source */
};

struct snapshot {
    const struct invocation *origin;
    struct settings settings;
    struct buffer answers;
};

static void snapshot_cleanup(struct snapshot *snapshot)
{
    vector_free(&snapshot->settings);
    vector_free(&snapshot->answers);
}

/* page/ask.js makes the same keys. */
static void add_answer(struct snapshot *snapshot, struct inquiry *inquiry, const char *topic, const char *variant,
                       const char *detail)
{
    scoped(memory) char *key = xasprintf("%s?%s#%s", topic, variant, detail);
    buffer_put(&snapshot->answers, snapshot->answers.count ? "," : "");
    text_append_json(&snapshot->answers, key);
    buffer_put(&snapshot->answers, ":");
    buffer_put(&snapshot->answers, inquiry_answer(inquiry, ROW_NAMED(topics, topic), detail));
}

/* Adds the topic's answer, with one `extra` setting if that has a name. Fails if nothing could be loaded. */
static struct error *add_topic(struct snapshot *snapshot, const char *topic, struct setting extra)
{
    static const struct trim fine = {.min_percent = 0.0005, .limit = 40000};
    const struct request *request = &snapshot->origin->request;
    scoped(inquiry) struct inquiry inquiry = {.subject.whole_flame = request->has_trim ? &request->trim : &fine,
                                              .now = request->now};
    if (extra.name)
        vector_push(&snapshot->settings, extra);
    inquiry_open(&inquiry, ROW_NAMED(topics, topic), snapshot->origin, &snapshot->settings);
    snapshot->settings.count -= extra.name != NULL;
    scoped(memory) char *variant = extra.name ? xasprintf("%s=%s", extra.name, extra.value) : xstrdup("");
    add_answer(snapshot, &inquiry, topic, variant, "");
    return take(&inquiry.failure);
}

static void add_details(struct snapshot *snapshot)
{
    scoped(inquiry) struct inquiry calls = {.now = snapshot->origin->request.now}, source = {.now = calls.now};
    inquiry_open(&calls, ROW_NAMED(topics, "calls"), snapshot->origin, &snapshot->settings);
    if (calls.failure)
        return;
    inquiry_open(&source, ROW_NAMED(topics, "source"), snapshot->origin, &snapshot->settings);
    const struct profile *profile = calls.subject.sides.tree.profile;
    scoped(vector) struct rows rows = {0};
    scoped(id_map) struct id_map done = {0};
    view_flat_whole(profile, SORT_SELF, &rows);
    for (enum sort_key key = SORT_SELF; key <= SORT_TOTAL; key++) {
        rows_sort(rows.at, rows.count, profile, key);
        for (uint32_t i = 0; i < rows.count && i < DETAILED_ROWS; i++) {
            const struct profile_frame *frame = &profile->frames.at[rows.at[i].frame];
            if (id_map_get(&done, frame_key(frame)))
                continue;
            id_map_set(&done, frame_key(frame), 1);
            scoped(memory) char *number = xasprintf("%lu", frame_key(frame));
            add_answer(snapshot, &calls, "calls", "", number);
            add_answer(snapshot, &source, "source", "", frame->bare_name);
        }
    }
}

struct error *snapshot_write(struct invocation *origin)
{
    const struct flame_options *options = origin->own;
    static bool left_source_out;
    origin->sources.left_out = &left_source_out;
    origin->request.query.hides_paths = true;
    scoped(snapshot) struct snapshot snapshot = {.origin = origin};
    vector_each (setting, &origin->given)
        if (strcmp(setting->name, "invert") != 0)
            vector_push(&snapshot.settings, *setting);
    TRY(add_topic(&snapshot, "flame", (struct setting){0}));
    TRY(add_topic(&snapshot, "flame", (struct setting){"invert", ""}));
    static const char *const others[] = {"timeline", "heat", "table", "treemap", "chart"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        TRY(add_topic(&snapshot, others[i], (struct setting){0}));
    for (const struct grouping *grouping = groupings; grouping->name; grouping++)
        TRY(add_topic(&snapshot, "treemap", (struct setting){"by", grouping->name}));
    add_details(&snapshot);
    if (left_source_out)
        log_line("source that not everyone may read is left out; to include it, give its folder with --source-dir");
    scoped(vector) struct buffer page = {0};
    page_append(&page, &origin->given, false, buffer_text(&snapshot.answers));
    return output_write(options->output, &page);
}
