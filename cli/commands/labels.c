#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/pipeline.h"
#include "cli/render/screen.h"
#include "common/text.h"

struct labels_options {
    bool wants_names;
};

static void write_names(const struct report *report, struct screen *screen)
{
    for (size_t row = 0; row < report->row_count; row++) {
        const char *name = report_cell(report, vector_last(&report->columns), row).text;
        if (!strcmp(name, NO_VALUE))
            continue;
        text_append_plain(&screen->text, name);
        screen_end_line(screen);
    }
}

/* A sample counts for each of its keys, so the rows add up to more than the whole. */
static void list_keys(struct profile *profile, struct rows *rows)
{
    scoped(id_map) struct id_map positions = {0};
    scoped(vector) struct label_list keys = {0};
    vector_each (stack, &profile->stacks) {
        keys.count = 0;
        keys_split.labels_of(&keys_split, profile_frame_of(profile, stack->node)->owner, &keys);
        vector_each (key, &keys) {
            uint32_t frame = profile_frame_id(profile, (struct profile_frame){.name = key->key});
            uint32_t position = id_map_intern(&positions, frame, (uint32_t)rows->count + 1);
            if (position > rows->count)
                vector_push(rows, {.frame = frame});
            tally_add(&rows->at[position - 1].self, stack->self);
            tally_add(&rows->at[position - 1].total, stack->self);
        }
    }
}

static void rank_rows(const struct profile *profile, const struct trim *trim, struct rows *rows)
{
    rows_rank(rows, profile, trim);
}

static struct error *run_labels(struct invocation *invocation, int *status __attribute__((unused)))
{
    static const struct view of_keys = {.make_rows = rank_rows, .describe = report_keys, .may_be_coarse = true};
    static const struct view of_values = {.make_rows = view_stacks, .describe = report_groups, .may_be_coarse = true};
    struct request *request = &invocation->request;
    static const struct report_format names = {"names", .write = write_names};
    if (((const struct labels_options *)invocation->own)->wants_names)
        invocation->report.format = &names;
    const char *key = *invocation->arguments;
    vector_push(&request->query.splits, key ? split_by_key(key) : keys_split);
    if (key)
        return pipeline_run(request, &of_values, &invocation->report);
    /* The path of a file that names no host is no label of its samples. */
    request->query.hides_paths = true;
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &of_keys};
    TRY(pipeline_load(&pipeline));
    list_keys(&pipeline.profile, &pipeline.rows);
    if (!pipeline.rows.count)
        return error_new("the selected samples have no labels");
    return pipeline_show(&pipeline, &invocation->report);
}

static struct error *check_labels(const struct invocation *invocation)
{
    if (invocation->arguments[0] && invocation->arguments[1])
        return error_new("labels takes one key; for several, use `fprofctl ps --split KEY,KEY`");
    return NULL;
}

static const struct command_option labels_option_rows[] = {
    {OWN, 0, "names", NULL, "print only the keys or the values, one on each line",
     OPTION_SWITCH(struct labels_options, wants_names)},
    {0},
};

const struct command labels_command = {
    .name = "labels",
    .summary = "List the keys of labels, or one key's values",
    .arguments = "[KEY]",
    .examples = "  fprofctl labels --since 10m\n"
                "  fprofctl labels tenant --unit shop --limit 10\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_FILTER | OPTIONS_BOUNDS | OPTIONS_REPORT,
    .own = {OWN_OPTIONS(labels_option_rows, struct labels_options, 0)},
    .check = check_labels,
    .run = run_labels,
};
