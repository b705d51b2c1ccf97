#include "common/error.h"

#include <stdarg.h>
#include <string.h>

#include "common/memory.h"
#include "common/progress.h"
#include "common/text.h"

enum {
    MESSAGE_MAX = 8192
};

#define FORMAT_INTO(text, format)                                                                                      \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        vsnprintf(text, sizeof(text), format, arguments);                                                              \
        va_end(arguments);                                                                                             \
    } while (0)

static struct error *error_make(int code, char *message)
{
    struct error *error = xcalloc(1, sizeof(*error));
    error->code = code;
    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    return error_make(0, xstrdup(text));
}

struct error *error_errno(const char *format, ...)
{
    int code = errno;
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    return error_make(code, xasprintf("%s: %s", text, strerror(code)));
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    scoped(memory) char *cause = error->message;
    error->message = xasprintf("%s: %s", text, cause);
    return error;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

static struct buffer *captured;

void log_capture(struct buffer *lines)
{
    captured = lines;
}

void log_line(const char *format, ...)
{
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    scoped(vector) struct buffer line = {0};
    text_append_plain(&line, text);
    if (captured) {
        buffer_printf(captured, "%s\n", buffer_text(&line));
        return;
    }
    flockfile(stderr);
    progress_erase();
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, buffer_text(&line));
    funlockfile(stderr);
}

int error_report(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    log_line("%s", error->message);
    error_free(error);
    return EXIT_FAILURE;
}
