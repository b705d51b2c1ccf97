#include "cli/commands/function_starts.h"

#include <sys/param.h>

#include "common/text.h"

static const char *without_scope(const char *name)
{
    const char *last = name + strlen(name);
    while (last > name && !strchr(":./", last[-1]))
        last--;
    return last;
}

static const char *unindented_line(const struct source_file *file, size_t number)
{
    const char *line = number <= file->lines.count ? file->lines.at[number - 1] : "";
    return line + strspn(line, " \t");
}

/* In Python, a function starts at its first decorator. */
static const char *line_with_name(const struct source_file *file, size_t start)
{
    const char *line = unindented_line(file, start);
    if (*line != '@')
        return line;
    while (start <= file->lines.count && !text_starts_with(line, "def ") && !text_starts_with(line, "async def ") &&
           !text_starts_with(line, "class "))
        line = unindented_line(file, ++start);
    return line;
}

static enum function_starts check_function(const struct source_file *file, const char *name, uint32_t start)
{
    /* A C++ lambda has this name too, but not in its source. */
    if (!strcmp(name, "operator()"))
        return STARTS_UNKNOWN;
    if (strstr(line_with_name(file, start), name))
        return STARTS_KEPT;
    /* A macro or the compiler may have made up the name. */
    return memmem(file->text.at, file->text.count, name, strlen(name)) ? STARTS_MOVED : STARTS_UNKNOWN;
}

enum function_starts function_starts_check(const struct source_file *file, const struct profile *profile,
                                           const char *path)
{
    enum function_starts result = STARTS_UNKNOWN;
    vector_each (frame, &profile->frames) {
        /* A JIT gives the line of a function's first statement, which lacks its name. */
        if (!frame->line || frame->origin == ORIGIN_JIT || strcmp(frame->file, path) != 0)
            continue;
        const struct source_function *function = profile_source_function(profile, path, frame->bare_name);
        for (; function; function = profile_next_namesake(profile, function)) {
            if (!function->line || function->is_anonymous)
                continue;
            enum function_starts found = check_function(file, without_scope(frame->bare_name), function->line);
            result = MAX(result, found);
        }
    }
    return result;
}
