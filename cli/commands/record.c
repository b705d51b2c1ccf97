#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"
#include "cli/commands/recorder.h"
#include "cli/commands/staged_file.h"
#include "common/process.h"
#include "schema/read/store_reader.h"
#include "schema/write/store_writer.h"

static struct error *check_record(const struct request *request)
{
    const struct record_options *options = &request->record;
    if (!options->pid == !*request->arguments)
        return error_new("record needs either a command or a process; end with `-- COMMAND`, or give --pid PID");
    if (options->duration && !options->pid)
        return error_new("--for goes with --pid; to end a command early, run it under `timeout`");
    if (options->is_exact && !options->takes_heap)
        return error_new("--exact goes with --kind alloc; add that");
    if (options->repeat && options->pid)
        return error_new("--repeat goes with a command; use --for with --pid");
    return NULL;
}

static struct error *show_recording(struct request *request, struct staged_file *database)
{
    vector_push(&request->inputs, database->path);
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &flat_view};
    scoped(error) struct error *error = pipeline_load(&pipeline);
    /* Gone before the pager starts, however that ends. */
    request->inputs.count = 0;
    staged_file_cleanup(database);
    if (error && error->code == ENODATA && !pipeline.profile.coverage.lost) {
        if (request->query.selection.kind == kinds)
            log_line("no samples, as too little CPU time was used; raise -F, or use --repeat or a longer --for");
        else if (!kind_is_heap(request->query.selection.kind) || pipeline.profile.coverage.has_kind)
            log_line("no samples of --kind %s", request->query.selection.kind->name);
        return NULL;
    }
    return error ? take(&error) : pipeline_show(&pipeline);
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

static struct error *run_record(struct request *request, int *status)
{
    scoped(staged_file) struct staged_file database = {0};
    TRY(staged_file_open(&database, request->output));
    struct recording recording;
    int64_t began = clock_now(CLOCK_REALTIME);
    scoped(memory) char *program =
        *request->arguments ? xstrdup(basename(*request->arguments)) : process_name((uint32_t)request->record.pid);
    TRY(recorder_run(&request->record, request->arguments, database.path, &recording));
    *status = recording.status;
    if (!recording.is_whole)
        return NULL;
    if (request->record.takes_heap)
        TRY(mention_empty_heap(database.path));
    if (request->output)
        TRY(store_command(database.path,
                          &(struct recorded_command){{began, clock_now(CLOCK_REALTIME)}, program, recording.runs}));
    return request->output ? staged_file_commit(&database) : show_recording(request, &database);
}

const struct command record_command = {
    .name = "record",
    .summary = "Profile one command or process and its descendants, with no service",
    .arguments = "[-- COMMAND [ARGUMENT]...]",
    .examples = "  sudo fprofctl record -- make -j8\n"
                "  sudo fprofctl record -o app.db --pid 812 --for 30s\n"
                "  sudo fprofctl record --kind alloc -o heap.db -- ./app\n",
    .options =
        OPTIONS_RECORD | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_AROUND | OPTIONS_SPLIT | OPTIONS_TRIM | OPTIONS_REPORT,
    .check = check_record,
    .run = run_record,
};
