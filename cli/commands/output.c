#include "cli/commands/output.h"

#include <sys/stat.h>

#include "cli/render/screen.h"
#include "schema/format/control.h"

const char *output_target(const struct request *request)
{
    return request->output && strcmp(request->output, "-") != 0 ? request->output : NULL;
}

/* A database's latest samples are in the log beside it. */
static bool is_part_of_input(const struct stat *output, const char *input)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        scoped(memory) char *path = path_beside_database(strcmp(input, "-") ? input : "/dev/stdin", suffixes[i]);
        struct stat file;
        if (!stat(path, &file) && file.st_dev == output->st_dev && file.st_ino == output->st_ino)
            return true;
    }
    return false;
}

struct error *output_check(const struct request *request)
{
    const char *target = output_target(request);
    struct stat output;
    if ((target ? stat(target, &output) : fstat(STDOUT_FILENO, &output)) < 0 || !S_ISREG(output.st_mode))
        return NULL;
    bool is_input = false;
    vector_each (path, &request->inputs)
        is_input |= is_part_of_input(&output, *path);
    vector_each (path, &request->diff.inputs)
        is_input |= is_part_of_input(&output, *path);
    return is_input ? error_new("%s is an input; give -o another name", target ? target : "the output") : NULL;
}

struct error *output_open(struct output *output, const struct request *request)
{
    output->file = stdout;
    if (!output_target(request))
        return NULL;
    TRY(staged_file_open(&output->staged, request->output));
    staged_file_drop_at_signals(&output->staged);
    output->file = fopen(output->staged.path, "wxe");
    return output->file ? NULL : error_errno("cannot write %s", request->output);
}

struct error *output_commit(struct output *output)
{
    const char *target = output->staged.target;
    if (fflush(output->file) || ferror(output->file))
        return error_errno("cannot write %s", target ? target : "the output");
    return target ? staged_file_commit(&output->staged) : NULL;
}

void output_cleanup(struct output *output)
{
    if (output->file && output->file != stdout)
        fclose(output->file);
    staged_file_cleanup(&output->staged);
}

struct error *output_write(const struct request *request, const struct buffer *bytes)
{
    scoped(output) struct output output = {0};
    TRY(output_open(&output, request));
    fwrite(bytes->at, 1, bytes->count, output.file);
    return output_commit(&output);
}

bool is_untrimmed_on_terminal(const struct request *request)
{
    return !request->has_trim && request->format->is_for_people && screen_is_terminal();
}

void trim_for_terminal(struct request *request)
{
    if (!is_untrimmed_on_terminal(request))
        return;
    request->trim.min_percent = 0.5;
    request->trim.folds_long_chains = true;
}

struct error *output_render(const struct request *request, const struct report *report)
{
    if (request->screen) {
        request->format->write(report, request->screen);
        return NULL;
    }
    struct screen screen;
    screen_open(&screen, request->format->is_for_people && !request->no_pager);
    request->format->write(report, &screen);
    return screen_close(&screen);
}
