#include "cli/commands/command.h"
#include "cli/commands/flat.h"
#include "cli/commands/live_cgroups.h"
#include "cli/commands/record_session.h"
#include "cli/commands/staged_file.h"
#include "common/process.h"
#include "common/time_text.h"
#include "schema/read/store_reader.h"
#include "schema/write/store_writer.h"

struct record_options {
    struct record_session_options session;
    const struct kind *shown_kind; /* the first that was asked for */
    const char *output;
};

static struct error *check_record(const struct invocation *invocation)
{
    const struct record_options *own = invocation->own;
    const struct record_session_options *options = &own->session;
    bool has_command = *invocation->arguments, has_cgroups = invocation->request.query.selection.conditions.count;
    if (has_command + has_cgroups + (options->pid != 0) != 1)
        return error_new("record needs either a command or a process or a service; end with `-- COMMAND`, or give "
                         "--pid, or else --unit, --container or --pod");
    if (options->duration && has_command)
        return error_new(
            "--for goes with --pid, --unit, --container or --pod; to end a command early, run it under `timeout`");
    if (options->records_heap && has_cgroups)
        return error_new("the heap is followed in one process at a time; give --pid, or use --kind faults");
    if (options->is_exact && !options->records_heap && !options->events.count)
        return error_new("--exact goes with --kind alloc or --event; add that");
    if (options->repeat && !has_command)
        return error_new("--repeat goes with a command; use --for");
    return NULL;
}

static struct error *show_recording(struct request *request, struct staged_file *database,
                                    const struct report_options *shown_as)
{
    vector_push(&request->inputs, database->path);
    scoped(pipeline) struct pipeline pipeline = {0};
    flat_prepare(&pipeline, request, shown_as);
    scoped(error) struct error *error = pipeline_load(&pipeline);
    /* Gone before the pager starts, however that ends. */
    request->inputs.count = 0;
    staged_file_cleanup(database);
    if (error && error->code == ENODATA && !pipeline.profile.coverage.lost) {
        if (request->query.selection.kind == kinds)
            log_line("no samples, as too little CPU time was used; raise -F, or use --repeat or a longer --for");
        else if (!kind_is_heap(request->query.selection.kind) || pipeline.profile.coverage.has_kind)
            log_line("no samples of --%s %s", kind_option(request->query.selection.kind),
                     request->query.selection.kind->name);
        /* A program that reads the result needs one, though it has no rows. */
        return shown_as->format->is_for_people ? NULL : flat_show(&pipeline, shown_as);
    }
    return error ? take(&error) : flat_show(&pipeline, shown_as);
}

static struct error *mention_empty_heap(const char *path)
{
    scoped(store_reader) struct store_reader *store = NULL;
    TRY(store_reader_open(path, &store));
    scoped(vector) struct sample_kinds stored = {0};
    TRY(store_kinds(store, &stored));
    vector_each (kind, &stored)
        if (!strcmp(kind->name, KIND_ALLOC))
            return NULL;
    log_line("no allocation was seen; if there were few, add --exact, and if the program has an allocator of its "
             "own, use --kind faults");
    return NULL;
}

static struct error *store_command(const char *path, const struct recorded_command *command)
{
    scoped(store_writer) struct store_writer *store = NULL;
    TRY(store_writer_open(path, &store));
    store_add_recording(store, command);
    return store_commit(store);
}

static struct error *run_record(struct invocation *invocation, int *status)
{
    struct record_options *options = invocation->own;
    options->session.keeps_stdout = !options->output && !invocation->report.format->is_for_terminal;
    invocation->request.query.selection.kind = options->shown_kind;
    struct conditions *conditions = &invocation->request.query.selection.conditions;
    scoped(live_cgroups) struct live_cgroups cgroups = {0};
    if (conditions->count)
        TRY(live_cgroups_find(conditions, &cgroups));
    options->session.cgroups = cgroups.paths;
    scoped(memory) char *program = *invocation->arguments ? xstrdup(basename(*invocation->arguments))
                                   : conditions->count    ? xstrdup(conditions->at->wanted)
                                                          : process_name((uint32_t)options->session.pid);
    /* The view has all that was recorded, the units within a container too. */
    conditions->count = 0;
    scoped(staged_file) struct staged_file database = {0};
    TRY(staged_file_open(&database, options->output));
    struct recording recording;
    int64_t began = clock_now(CLOCK_REALTIME);
    TRY(record_session_run(&options->session, invocation->arguments, database.path, &recording));
    *status = recording.status;
    if (!recording.is_whole)
        return NULL;
    if (options->session.records_heap)
        TRY(mention_empty_heap(database.path));
    if (options->output)
        TRY(store_command(database.path,
                          &(struct recorded_command){{began, clock_now(CLOCK_REALTIME)}, program, recording.runs}));
    return options->output ? staged_file_commit(&database)
                           : show_recording(&invocation->request, &database, &invocation->report);
}

static void add_to_recording(struct record_options *options, const struct kind *kind)
{
    struct record_session_options *session = &options->session;
    if (!session->kinds.count && !session->events.count)
        options->shown_kind = kind;
    if (kind->is_perf_event) {
        vector_push(&session->events, kind->name);
        return;
    }
    session->records_heap |= !strcmp(kind->recorded_as, KIND_ALLOC);
    buffer_printf(&session->kinds, "%s,", kind->recorded_as);
}

static OPTION_PARSER(add_recorded_kind)
{
    TRY(choices_find(option->choices, value, &(size_t){0}));
    add_to_recording(target, kind_named(value));
    return NULL;
}

static OPTION_PARSER(add_recorded_event)
{
    const struct kind *kind = NULL;
    TRY(kind_of_event(value, &kind));
    add_to_recording(target, kind);
    return NULL;
}

static OPTION_PARSER(set_duration)
{
    struct record_options *options = target;
    TRY(duration_parse(value, &options->session.duration));
    return options->session.duration ? NULL : error_new("'%s' is no time at all; give a longer duration", value);
}

static void free_options(void *own)
{
    struct record_options *options = own;
    vector_free(&options->session.kinds);
    vector_free(&options->session.events);
}

static const struct command_option record_option_rows[] = {
    {OWN, 'o', "output", "FILE", "keep the recording, and print no view", OPTION_TEXT(struct record_options, output)},
    {OWN, 'F', "frequency", "HZ", "samples a second on each CPU (999)",
     OPTION_POSITIVE(struct record_options, session.frequency)},
    {OWN, 0, "kind", "KIND", "what to record, repeatable: ", .parse = add_recorded_kind,
     .choices = {.name_at = kind_name_at}},
    {OWN, 0, "event", "NAME", "record a hardware counter, software event or tracepoint; repeatable",
     .parse = add_recorded_event},
    {OWN, 0, "exact", NULL, "with --kind alloc or --event: take every allocation or event",
     OPTION_SWITCH(struct record_options, session.is_exact)},
    {OWN, 0, "repeat", "N", "run the command N times", OPTION_POSITIVE(struct record_options, session.repeat)},
    {OWN, 0, "pid", "PID", "record a running process instead", OPTION_POSITIVE(struct record_options, session.pid)},
    {OWN, 0, "for", "DURATION", "without a command: stop after this long", .parse = set_duration},
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "Profile one command, process, unit, container or pod",
    .arguments = "[-- COMMAND [ARGUMENT]...]",
    .examples = "  sudo fprofctl record -- make -j8\n"
                "  sudo fprofctl record -o app.db --pid 812 --for 30s\n"
                "  sudo fprofctl record --unit nginx --for 10s\n"
                "  sudo fprofctl record --event context-switches -- ./app\n"
                "  sudo fprofctl record --kind alloc -o heap.db -- ./app\n",
    .options = OPTIONS_CGROUP | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_AROUND | OPTIONS_OWN_CODE | OPTIONS_SPLIT |
               OPTIONS_TRIM | OPTIONS_REPORT,
    .own = {OWN_OPTIONS(record_option_rows, struct record_options, .session.frequency = RECORD_FREQUENCY,
                        .shown_kind = kinds),
            .cleanup = free_options},
    .runs_program = true,
    .check = check_record,
    .run = run_record,
};
