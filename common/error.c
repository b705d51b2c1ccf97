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

#define BEFORE_FIX "; "

/* Takes over the cause, and the fix if there is one. */
static struct error *error_make(int code, char *cause, char *fix)
{
    char *message = fix ? xasprintf("%s" BEFORE_FIX "%s", cause, fix) : xstrdup(cause);
    return xmemdup(&(struct error){code, cause, fix, message}, sizeof(struct error));
}

static struct error *error_format(const char *format, va_list arguments)
{
    char text[MESSAGE_MAX];
    va_list again;
    va_copy(again, arguments);
    vsnprintf(text, sizeof(text), format, again);
    va_end(again);
    const char *divider = strstr(format, BEFORE_FIX);
    if (!divider)
        return error_make(0, xstrdup(text), NULL);
    scoped(memory) char *cause_format = xasprintf("%.*s", (int)(divider - format), format);
    int cause_length = vsnprintf(NULL, 0, cause_format, arguments);
    size_t fix_start = (size_t)cause_length + strlen(BEFORE_FIX);
    /* A very long cause leaves no room for the fix. */
    return error_make(0, xasprintf("%.*s", cause_length, text),
                      fix_start < strlen(text) ? xstrdup(text + fix_start) : NULL);
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_format(format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_errno(const char *format, ...)
{
    int code = errno;
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    return error_make(code, xasprintf("%s: %s", text, strerror(code)), NULL);
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char text[MESSAGE_MAX];
    FORMAT_INTO(text, format);
    scoped(memory) char *cause = error->cause, *message = error->message;
    error->cause = xasprintf("%s: %s", text, cause);
    error->message = xasprintf("%s: %s", text, message);
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->cause);
    free(error->fix);
    free(error->message);
    free(error);
}

static struct buffer *captured;
static bool captures_causes, muted;

void log_mute(bool is_muted)
{
    muted = is_muted;
}

void log_capture(struct buffer *lines)
{
    captured = lines;
    captures_causes = false;
}

void log_capture_causes(struct buffer *lines)
{
    captured = lines;
    captures_causes = lines;
}

static void write_line(const char *text)
{
    if (muted)
        return;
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

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_report(error_format(format, arguments));
    va_end(arguments);
}

int error_report(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    write_line(captures_causes ? error->cause : error->message);
    error_free(error);
    return EXIT_FAILURE;
}
