#include "cli/render/text_width.h"

#include <wchar.h>

/* Moves past one character, and returns its width. */
static size_t advance(const char **at)
{
    wchar_t character;
    size_t length = (unsigned char)**at < 0x80 ? 1 : mbrtowc(&character, *at, strnlen(*at, 4), &(mbstate_t){0});
    if (length == 1 || length > 4) {
        (*at)++;
        return 1;
    }
    *at += length;
    int width = wcwidth(character);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += advance(&text);
    return width;
}

size_t text_append_fitted(struct buffer *out, const char *text, size_t width)
{
    size_t left = text_width(text);
    if (left <= width) {
        buffer_put(out, text);
        return left;
    }
    /* The end of a qualified name says the most, so it gets the larger part. */
    size_t head = 0;
    const char *at = text;
    for (const char *next = at;; at = next) {
        size_t step = advance(&next);
        if (head + step > width * 2 / 5)
            break;
        head += step;
    }
    buffer_append(out, text, (size_t)(at - text));
    buffer_put(out, "…");
    for (left -= head; *at && head + 1 + left > width;)
        left -= advance(&at);
    buffer_put(out, at);
    return head + 1 + left;
}
