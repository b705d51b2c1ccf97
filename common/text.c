#include "common/text.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool reorders_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

/* The length of the printable character that starts the text, or 0. */
static size_t printable_length(const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    locale_t outer = uselocale(utf8);
    wchar_t character = 0;
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
    bool printable = length <= 4 && iswprint((wint_t)character) && !reorders_text(character);
    uselocale(outer);
    return printable ? length : 0;
}

/* How many bytes at the start are printable ASCII. Nearly all text is, so it goes eight at a time. */
static size_t ascii_length(const char *text, size_t size)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t length = 0;
    for (uint64_t word; length + 8 <= size; length += 8) {
        memcpy(&word, text + length, 8);
        if ((word | (word + ones) | (word - ones * ' ')) & ones * 0x80)
            break;
    }
    while ((unsigned char)(text[length] - ' ') < 0x7f - ' ')
        length++;
    return length;
}

void text_append_plain(struct buffer *out, const char *text)
{
    const char *end = text + strlen(text);
    while (*text) {
        size_t length = ascii_length(text, (size_t)(end - text));
        if (!length)
            length = printable_length(text);
        if (length)
            buffer_append(out, text, length);
        else
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

/* Plain text has no control characters, which leaves two to escape. */
void text_append_json(struct buffer *out, const char *text)
{
    buffer_put(out, "\"");
    size_t start = out->count;
    text_append_plain(out, text);
    start += strcspn(buffer_text(out) + start, "\"\\");
    if (start < out->count) {
        scoped(memory) char *rest = xstrdup(buffer_text(out) + start);
        out->count = start;
        for (const char *at = rest; *at; at++) {
            if (*at == '"' || *at == '\\')
                buffer_put(out, "\\");
            buffer_append(out, at, 1);
        }
    }
    buffer_put(out, "\"");
}

void text_append_json_lines(struct buffer *out, const char *lines)
{
    scoped(memory) char *copy = xstrdup(lines);
    buffer_put(out, "[");
    for (char *rest = copy; rest && *rest;) {
        buffer_put(out, rest == copy ? "" : ", ");
        text_append_json(out, strsep(&rest, "\n"));
    }
    buffer_put(out, "]");
}

void text_append_xml(struct buffer *out, const char *text)
{
    scoped(vector) struct buffer plain = {0};
    text_append_plain(&plain, text);
    for (const char *rest = buffer_text(&plain); *rest;) {
        size_t length = strcspn(rest, "<>&\"'");
        buffer_append(out, rest, length);
        rest += length;
        if (*rest)
            buffer_printf(out, "&#%d;", *rest++);
    }
}
