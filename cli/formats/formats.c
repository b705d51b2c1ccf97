#include "cli/formats/formats.h"

#include <fcntl.h>

#include "cli/formats/database.h"
#include "cli/formats/folded.h"

struct input_format {
    bool (*recognises)(const void *start, size_t size);
    struct error *(*read)(const char *path, const struct query *query, struct profile *profile);
    struct error *(*extent)(const char *path, struct window *out);
};

static const struct input_format input_formats[] = {
    {store_has_signature, database_input_read, database_input_extent},
};

const struct export_format export_formats[] = {
    {"folded", folded_write},
    {0},
};

static struct error *recognise(const char *path, const struct input_format **out)
{
    /* What cannot be opened is taken for a database, whose errors say how to get one. */
    *out = &input_formats[0];
    if (!strcmp(path, "-"))
        return error_new("a database cannot be read from standard input; give its path to -i");
    scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    char start[4096];
    ssize_t size = pread(fd, start, sizeof(start), 0);
    for (; size >= 0 && *out < input_formats + COUNT_OF(input_formats); (*out)++)
        if ((*out)->recognises(start, (size_t)size))
            return NULL;
    return error_new("%s is not an fprof database; give -i a file made by fprofd or `fprofctl record -o`", path);
}

struct error *input_read(const char *path, const struct query *query, struct profile *profile)
{
    const struct input_format *format;
    TRY(recognise(path, &format));
    return format->read(path, query, profile);
}

struct error *input_extent(const char *path, struct window *out)
{
    const struct input_format *format;
    TRY(recognise(path, &format));
    return format->extent(path, out);
}
