#include <sys/param.h>

#include "cli/commands/command.h"
#include "cli/commands/output_file.h"
#include "cli/commands/pipeline.h"
#include "cli/formats/database.h"
#include "cli/formats/database_events.h"
#include "cli/formats/database_write.h"
#include "cli/formats/exports.h"
#include "cli/formats/input_keys.h"
#include "cli/render/screen.h"
#include "common/time_text.h"

struct export_options {
    const struct export_format *format;
    const char *output;
};

static const char *option_in_the_way(const struct request *request, const struct export_format *format)
{
    const struct filters *filters = &request->query.filters;
    const struct {
        bool is_in_the_way;
        const char *name;
    } options[] = {
        {request->has_split, "--split"},
        {filters->invert, "--invert"},
        {filters->around_row || filters_mask(filters, FILTER_AROUND), "--around"},
        {!format->write && request->has_grouping, "--by"},
        {!format->write && request->trim.limit, "--limit"},
        {!format->write && request->trim.min_count, "--min-count"},
        {!format->write && request->trim.min_percent > 0, "--min-percent"},
    };
    for (size_t i = 0; format->needs_samples && i < COUNT_OF(options); i++)
        if (options[i].is_in_the_way)
            return options[i].name;
    return NULL;
}

static struct error *check_export(const struct invocation *invocation)
{
    const struct export_options *options = invocation->own;
    const char *option = option_in_the_way(&invocation->request, options->format);
    if (option)
        return error_new("--format %s keeps each sample as it was taken, so it cannot honour %s; leave that out",
                         options->format->name, option);
    if (!output_target(options->output) && options->format->is_binary && screen_is_terminal())
        return error_new("--format %s is binary, and not for a terminal; add -o FILE, or a pipe",
                         options->format->name);
    return output_check(options->output, &invocation->request.inputs);
}

/* Opens the inputs, and applies the format's default grouping and splits as far as the inputs allow. */
static struct error *open_inputs(struct request *request, const struct export_format *format, struct pipeline *pipeline)
{
    struct query *query = &request->query;
    /* Bounds and `--around '#3'` refer to the rows that views show. Finer frames or groups would break those up. */
    bool adds_detail = !trim_has_bounds(&request->trim) && !query->filters.around_row;
    query->keeps_samples = format->needs_samples;
    query->takes_timeless = !format->write;
    query->hides_paths = !request->has_split;
    if (adds_detail && format->grouping && !request->has_grouping)
        query->grouping = format->grouping;
    TRY(pipeline_open(pipeline));
    for (size_t i = 0; adds_detail && !request->has_split && i < COUNT_OF(format->splits); i++)
        if (format->splits[i] && inputs_can_all_split(&pipeline->inputs, format->splits[i]))
            vector_push(&query->splits, *format->splits[i]);
    if (!format->write)
        vector_push(&query->splits, owner_split);
    pipeline->query.splits = query->splits;
    return NULL;
}

static struct error *load(struct pipeline *pipeline)
{
    struct window stored = NO_TIME;
    vector_each (input, &pipeline->inputs)
        if (pipeline->query.keeps_samples && input_is_database(input) && stored.since == INT64_MAX)
            TRY(database_input_extent(input->path, &stored));
    TRY(pipeline_load_opened(pipeline));
    /* An export has no heading to show that its window is narrower than was asked. */
    int64_t start = pipeline->profile.coverage.window.since;
    if (MAX(stored.since, pipeline->query.selection.window.since) < start) {
        scoped(vector) struct buffer time = {0};
        time_append(&time, start);
        log_line("the window has no samples with their times before %s, so the export starts there",
                 buffer_text(&time));
    }
    return NULL;
}

/* pprof and OTLP have only whole numbers. */
static void mention_fractions(const struct profile *profile, const struct export_format *format)
{
    bool has_fractions = false;
    vector_each (stack, &profile->stacks)
        has_fractions |= profile->coverage.is_untimed && stack->self.weight % UNTIMED_WEIGHT;
    if (has_fractions)
        log_line("--format %s has no fractions, so counts are rounded; scale them up, or use --format speedscope",
                 format->name);
}

static struct error *export_stream(struct pipeline *pipeline, const struct export_options *options)
{
    const struct request *request = pipeline->request;
    const struct export_format *format = options->format;
    static const struct view of_spans = {.trims_depth = true};
    pipeline->view = format->needs_samples ? &of_spans : NULL;
    TRY(load(pipeline));
    if (format->is_binary)
        mention_fractions(&pipeline->profile, format);
    struct exported exported = {&pipeline->profile, &pipeline->query, &request->trim};
    scoped(output) struct output output = {0};
    TRY(output_open(&output, options->output));
    format->write(&exported, output.file);
    return output_commit(&output);
}

static struct error *write_filtered(const struct pipeline *pipeline, const char *path)
{
    const struct request *request = pipeline->request;
    scoped(event_log) struct event_log log = {0};
    vector_each (input, &request->inputs)
        TRY(event_log_add(&log, *input, &request->query.selection, false));
    /* A crash's stack would show the frames that the filters took out. */
    vector_each (event, &log.events)
        event->stack = "";
    return database_write_profile(&pipeline->profile, request->query.selection.kind, &log.events, path);
}

/* Blocks are copied if they can be: that is faster, and keeps coarse history. */
static struct error *write_database(struct pipeline *pipeline, const char *path)
{
    const struct query *query = &pipeline->request->query;
    bool copies = !filters_look_at_code(&query->filters) && !pipeline->request->trim.max_depth;
    vector_each (input, &pipeline->inputs)
        copies &= input_is_database(input);
    if (kind_is_heap(query->selection.kind) && pipeline->request->since)
        return error_new("a heap's copy starts where the recording does, as its frees refer back; leave out --since");
    if (!copies) {
        if (kind_counts_bytes(query->selection.kind) || query->selection.kind->stored.at[1])
            return error_new(
                "a database of --kind %s can be copied, but not filtered; give the filter to the view that reads it",
                query->selection.kind->name);
        bool has_times = pipeline->common_contents & INPUT_HAS_TIMES;
        TRY(load(pipeline));
        if (pipeline->query.selection.kind->is_uncounted)
            return error_new("a database counts samples, and the input has only times; use --format pprof");
        if (pipeline->query.is_untimed || pipeline->query.selection.kind != query->selection.kind)
            return error_new("a database cannot hold %s, which the input measures; use --format pprof",
                             pipeline->query.selection.kind->weighs);
        if (!has_times)
            log_line("samples that have no times all get that of their file's start");
        return write_filtered(pipeline, path);
    }
    TRY(inputs_check_keys(&pipeline->inputs, query));
    scoped(error) struct error *error = database_write_copy(&pipeline->inputs, &query->selection, path);
    /* If nothing was copied, a query can explain better why. */
    pipeline->query.keeps_samples = false;
    if (error && error->code == ENODATA)
        TRY(load(pipeline));
    return take(&error);
}

static struct error *export_database(struct pipeline *pipeline, const char *output)
{
    scoped(staged_file) struct staged_file staged = {0};
    TRY(staged_file_open(&staged, output_target(output)));
    staged_file_drop_at_signals(&staged);
    TRY(write_database(pipeline, staged.path));
    if (staged.target)
        return staged_file_commit(&staged);
    scoped(file) FILE *file = fopen(staged.path, "re");
    char piece[1 << 16];
    for (size_t size = sizeof(piece); file && size == sizeof(piece);)
        fwrite(piece, 1, size = fread(piece, 1, sizeof(piece), file), stdout);
    return !file || ferror(file) ? error_errno("cannot read %s", staged.path)
                                 : output_commit(&(struct output){.file = stdout});
}

static struct error *run_export(struct invocation *invocation, int *status __attribute__((unused)))
{
    const struct export_options *options = invocation->own;
    scoped(pipeline) struct pipeline pipeline = {.request = &invocation->request};
    TRY(open_inputs(&invocation->request, options->format, &pipeline));
    return options->format->write ? export_stream(&pipeline, options) : export_database(&pipeline, options->output);
}

static bool shows_progress(const struct invocation *invocation)
{
    const struct export_options *options = invocation->own;
    return output_allows_progress(options->output);
}

static OPTION_PARSER(set_export_format)
{
    struct export_options *options = target;
    size_t index = 0;
    TRY(choices_find(option->choices, value, &index));
    options->format = &export_formats[index];
    return NULL;
}

static const struct command_option export_option_rows[] = {
    {OWN, 0, "format", "F", "", .parse = set_export_format, .choices = {CHOICES(export_formats)}},
    {OWN, 'o', "output", "FILE", "write there instead of to standard output",
     OPTION_TEXT(struct export_options, output)},
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Write the selected samples for another tool",
    .examples = "  fprofctl export --format pprof --since 1h -o hour.pb.gz\n"
                "  fprofctl export --format chrome --pid 812 --since 1m -o trace.json\n"
                "  fprofctl export --format db --unit nginx --since 10m -o report.db\n"
                "  fprofctl export --format folded --split program | flamegraph.pl >cpu.svg\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE,
    .own = {OWN_OPTIONS(export_option_rows, struct export_options, .format = export_formats)},
    .shows_progress = shows_progress,
    .check = check_export,
    .run = run_export,
};
