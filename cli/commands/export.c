#include <sys/stat.h>

#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"
#include "cli/commands/staged_file.h"

static struct error *check_export(const struct request *request)
{
    struct stat output, input;
    if (!request->output || stat(request->output, &output) < 0)
        return NULL;
    vector_each (path, &request->inputs)
        if (!stat(*path, &input) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_new("%s is an input; give -o another name", request->output);
    return NULL;
}

static struct error *write_to(const struct request *request, const struct profile *profile, FILE *file,
                              const char *name)
{
    if (file)
        request->export_format->write(profile, &request->trim, file);
    return !file || fflush(file) || ferror(file) ? error_errno("cannot write %s", name) : NULL;
}

static struct error *run_export(struct request *request, int *status __attribute__((unused)))
{
    scoped(pipeline) struct pipeline pipeline = {.request = request};
    TRY(pipeline_load(&pipeline));
    if (!request->output || !strcmp(request->output, "-"))
        return write_to(request, &pipeline.profile, stdout, "the output");

    scoped(staged_file) struct staged_file staged = {0};
    TRY(staged_file_open(&staged, request->output));
    scoped(file) FILE *file = fopen(staged.path, "wxe");
    TRY(write_to(request, &pipeline.profile, file, request->output));
    return staged_file_commit(&staged);
}

const struct command export_command = {
    .name = "export",
    .summary = "Write the selected samples for another tool",
    .examples = "  fprofctl export --format folded --since 1h -o hour.folded\n"
                "  fprofctl export --format folded --split program | flamegraph.pl >cpu.svg\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE | OPTIONS_EXPORT,
    .check = check_export,
    .run = run_export,
};
