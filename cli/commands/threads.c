#include <glob.h>
#include <inttypes.h>

#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/pipeline.h"
#include "cli/commands/recorder.h"
#include "cli/commands/staged_file.h"
#include "cli/render/threads_report.h"

/* A running thread has no saved registers, so a timer must catch it. */
#define TIME_TO_CATCH (20 * MILLISECOND)

static struct error *check_threads(const struct request *request)
{
    return request->record.pid ? NULL : error_new("threads needs a process; give --pid PID");
}

static void list_threads(uint64_t pid, struct thread_list *out)
{
    scoped(memory) char *pattern = xasprintf("/proc/%" PRIu64 "/task/*/stat", pid);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        scoped(file) FILE *file = fopen(found.gl_pathv[i], "re");
        char text[128] = "";
        size_t size = file ? fread(text, 1, sizeof(text) - 1, file) : 0;
        char *name = strchr(text, '('), *end = strrchr(text, ')');
        if (!name || !end || end + 2 >= text + size)
            continue;
        struct listed_thread thread = {.tid = (uint32_t)strtoul(text, NULL, 10), .letter = end[2]};
        snprintf(thread.name, sizeof(thread.name), "%.*s", (int)(end - name - 1), name + 1);
        vector_push(out, thread);
    }
    globfree(&found);
}

static struct error *look(struct request *request, const struct thread_list *threads, const char *database, int *status)
{
    struct record_options *options = &request->record;
    bool any_runs = false;
    vector_each (thread, threads)
        any_runs |= thread->letter == 'R';
    options->only_looks = true;
    options->duration = any_runs ? TIME_TO_CATCH : 1;
    buffer_put(&options->kinds, any_runs ? "wall" : "offcpu");
    struct recording recording;
    TRY(recorder_run(options, (char *[]){NULL}, database, &recording));
    *status = recording.status;
    return NULL;
}

static struct error *run_threads(struct request *request, int *status)
{
    scoped(threads_view) struct threads_view view = {0};
    list_threads(request->record.pid, &view.threads);
    scoped(staged_file) struct staged_file database = {0};
    TRY(staged_file_open(&database, NULL));
    TRY(look(request, &view.threads, database.path, status));
    if (*status)
        return NULL;
    request->inputs.count = 0;
    vector_push(&request->inputs, database.path);
    request->query.keeps_samples = true;
    request->query.grouping = &backtrace_grouping;
    request->query.selection.kind = ROW_NAMED(kinds, "wall");
    scoped(pipeline) struct pipeline pipeline = {.request = request};
    scoped(error) struct error *error = pipeline_load(&pipeline);
    staged_file_cleanup(&database);
    if (error && error->code != ENODATA)
        return take(&error);
    view.profile = &pipeline.profile;
    scoped(report) struct report report = {0};
    report_threads(&report, &view, (uint32_t)request->record.pid);
    return output_render(request, &report);
}

const struct command threads_command = {
    .name = "threads",
    .summary = "Show what each thread of a process is doing now, without a stop",
    .examples = "  sudo fprofctl threads --pid 812\n",
    .options = OPTIONS_THREADS | OPTIONS_REPORT,
    .check = check_threads,
    .run = run_threads,
};
