#include "cli/formats/text_lines.h"

enum {
    DIGITS_MAX = 18
};

bool slice_take_decimal(struct slice *text, int64_t *out)
{
    int64_t value = 0;
    const char *at = text->at;
    for (; at < text->end && *at >= '0' && *at <= '9'; at++) {
        if (at - text->at == DIGITS_MAX)
            return false;
        value = value * 10 + (*at - '0');
    }
    if (at == text->at)
        return false;
    text->at = at;
    *out = value;
    return true;
}

struct slice slice_next_word(struct slice *text)
{
    const char *start = text->at;
    while (start < text->end && is_blank(*start))
        start++;
    const char *end = start;
    while (end < text->end && !is_blank(*end))
        end++;
    text->at = end;
    return (struct slice){start, end};
}

struct slice slice_last_word(struct slice text)
{
    struct slice word = {text.end, text.end};
    while (word.at > text.at && !is_blank(word.at[-1]))
        word.at--;
    return word;
}

const char *line_end_of_any_kind(struct slice text)
{
    for (const char *at = text.at; at < text.end; at++)
        if (*at == '\n' || (*at == '\r' && (at + 1 == text.end || at[1] != '\n')))
            return at;
    return NULL;
}

struct lines lines_of(struct reader bytes)
{
    struct slice all = {(const char *)bytes.at, (const char *)bytes.end};
    const char *at = line_end_of_any_kind(all);
    while (at && at < all.end && *at == '\r')
        at++;
    return (struct lines){.rest = all, .ends_at_returns = at && (at == all.end || *at != '\n')};
}

void lines_reject(struct lines *lines, size_t number, const char *complaint)
{
    if (lines->bad_count < BAD_LINES_SHOWN)
        lines->bad[lines->bad_count] = (struct bad_line){number, complaint};
    lines->bad_count++;
}

void lines_report(const struct lines *lines, const char *path)
{
    for (size_t i = 0; i < lines->bad_count && i < BAD_LINES_SHOWN; i++)
        log_line("%s, line %zu: %s", path, lines->bad[i].number, lines->bad[i].complaint);
    if (lines->bad_count > BAD_LINES_SHOWN)
        log_line("%s: %zu more lines could not be read", path, lines->bad_count - BAD_LINES_SHOWN);
}
