#include "cli/commands/output_file.h"

#include <sys/stat.h>

#include "cli/render/screen.h"
#include "schema/format/control.h"
#include "schema/format/file.h"

const char *output_target(const char *path)
{
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

/* A database's latest samples are in the log beside it. */
static bool is_part_of_input(const struct stat *output, const char *input)
{
    for (size_t i = 0; i < DATABASE_FILES; i++) {
        scoped(memory) char *path =
            path_beside_database(strcmp(input, "-") ? input : "/dev/stdin", database_suffixes[i]);
        struct stat file;
        if (!stat(path, &file) && file.st_dev == output->st_dev && file.st_ino == output->st_ino)
            return true;
    }
    return false;
}

struct error *output_check(const char *path, const struct paths *inputs)
{
    const char *target = output_target(path);
    struct stat output;
    if ((target ? stat(target, &output) : fstat(STDOUT_FILENO, &output)) < 0 || !S_ISREG(output.st_mode))
        return NULL;
    bool is_input = false;
    vector_each (input, inputs)
        is_input |= is_part_of_input(&output, *input);
    return is_input ? error_new("%s is an input; give -o another name", target ? target : "the output") : NULL;
}

bool output_allows_progress(const char *path)
{
    return !screen_is_terminal() || output_target(path);
}

struct error *output_open(struct output *output, const char *path)
{
    output->file = stdout;
    if (!output_target(path))
        return NULL;
    TRY(staged_file_open(&output->staged, path));
    staged_file_drop_at_signals(&output->staged);
    output->file = fopen(output->staged.path, "wxe");
    return output->file ? NULL : error_errno("cannot write %s", path);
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

struct error *output_write(const char *path, const struct buffer *bytes)
{
    scoped(output) struct output output = {0};
    TRY(output_open(&output, path));
    fwrite(bytes->at, 1, bytes->count, output.file);
    return output_commit(&output);
}
