/* inih would do, but only Debian's build of it can be told to take lines of over 200 bytes. */
#include "common/settings_file.h"

#include <ctype.h>

#include "common/memory.h"
#include "common/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = 0;
    return text;
}

static bool starts_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

/* Cuts the comment, and the quotes that keep a value's own `#` and `;`. */
static struct error *read_value(char *text, char **out)
{
    char *start = text + strspn(text, " \t");
    if (*start == '"' || *start == '\'') {
        char *end = strchr(start + 1, *start);
        const char *rest = end ? trim(end + 1) : NULL;
        if (!rest || (*rest && !starts_comment(rest)))
            return error_new("a value that starts with a quote must end with one");
        *end = 0;
        *out = start + 1;
        return NULL;
    }
    for (char *at = text; *at; at++)
        if (isspace((unsigned char)*at) && starts_comment(at + 1))
            at[1] = 0;
    *out = trim(text);
    return NULL;
}

static struct error *read_line(char *line, setting_handler *handler, void *context)
{
    line = trim(line + (text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    if (strchr(line, '\r'))
        return error_new("its lines end with a carriage return alone; save it with Unix line endings");
    bool is_section = *line == '[' && strchr(line, ']');
    if (!*line || starts_comment(line) || is_section)
        return NULL;
    char *value = strpbrk(line, "=:");
    if (!value)
        return error_new("expected `name = value`");
    *value++ = 0;
    TRY(read_value(value, &value));
    return handler(context, trim(line), value);
}

struct error *settings_file_read(FILE *file, const char *path, setting_handler *handler, void *context)
{
    scoped(memory) char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, file) >= 0; number++)
        TRY(error_wrap(read_line(line, handler, context), "%s, line %d", path, number));
    return feof(file) ? NULL : error_errno("cannot read %s", path);
}
