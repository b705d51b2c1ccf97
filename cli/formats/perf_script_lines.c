#include "cli/formats/perf_script_lines.h"

#include <ctype.h>

#include "common/clock.h"

#define SECONDS_MAX INT64_C(9000000000)

enum {
    PERIOD_WIDTH = 10, /* perf pads a period to this, and a TID to at most 7 */
    PID_LIMIT = 1 << 22,
    ADDRESS_DIGITS = 16,
};

static bool is_number(struct slice word, int64_t *out)
{
    int64_t value;
    if (!slice_take_decimal(&word, &value) || word.at < word.end)
        return false;
    *out = value;
    return true;
}

static bool is_time(struct slice word, int64_t *out)
{
    int64_t seconds, fraction;
    if (!slice_take_suffix(&word, ":") || !slice_take_decimal(&word, &seconds) || seconds > SECONDS_MAX ||
        !slice_take_prefix(&word, ".") || slice_length(word) > 9 || !is_number(word, &fraction))
        return false;
    for (size_t digits = slice_length(word); digits < 9; digits++)
        fraction *= 10;
    *out = seconds * SECOND + fraction;
    return true;
}

static bool is_cpu(struct slice word)
{
    return slice_take_prefix(&word, "[") && slice_take_suffix(&word, "]") &&
           (is_number(word, &(int64_t){0}) || slices_equal(word, slice_of("-01")));
}

/* perf prints -1 for a task that has exited. */
static bool take_id(struct slice *word, int64_t *out)
{
    *out = 0;
    return slice_take_prefix(word, "-1") || (slice_take_decimal(word, out) && *out <= INT32_MAX);
}

static bool is_task_ids(struct slice word, int64_t *pid, int64_t *tid)
{
    int64_t first, second = PERF_ABSENT;
    if (!take_id(&word, &first) || (slice_take_prefix(&word, "/") && !take_id(&word, &second)) || word.at < word.end)
        return false;
    *pid = second == PERF_ABSENT ? PERF_ABSENT : first;
    *tid = second == PERF_ABSENT ? first : second;
    return true;
}

static struct slice before(struct slice text, struct slice word)
{
    return slice_trim((struct slice){text.at, word.at});
}

/* `-F +misc` prints letters, such as K for the kernel, after the numbers. */
static struct slice without_misc(struct slice text)
{
    struct slice word = slice_last_word(text), rest = before(text, word), previous = slice_last_word(rest);
    for (const char *at = word.at; at < word.end; at++)
        if (!strchr("KUHGgMESp", *at))
            return text;
    return is_cpu(previous) || is_task_ids(previous, &(int64_t){0}, &(int64_t){0}) ? rest : text;
}

/* Parses from the right, as a command's name may hold anything. */
static void parse_task(struct slice text, struct perf_header *out)
{
    text = without_misc(text);
    if (is_cpu(slice_last_word(text)))
        text = before(text, slice_last_word(text));
    out->task = text;
    out->command =
        is_task_ids(slice_last_word(text), &out->pid, &out->tid) ? before(text, slice_last_word(text)) : text;
}

/* With no time between them, a period looks like a TID, and a TID like the end of a command. */
static void parse_task_and_period(struct slice text, struct perf_header *out)
{
    struct slice word = slice_last_word(text), task = before(text, word), previous = slice_last_word(task);
    int64_t number, pid = PERF_ABSENT;
    is_task_ids(previous, &pid, &(int64_t){0});
    if (is_number(word, &number) &&
        (word.end - task.end > PERIOD_WIDTH || number > PID_LIMIT || is_cpu(previous) || pid != PERF_ABSENT)) {
        out->period = number;
        text = task;
    }
    parse_task(text, out);
}

static void parse_after_time(struct slice text, struct perf_header *out)
{
    struct slice rest = text, word = slice_next_word(&rest), after_period = rest, next = slice_next_word(&rest);
    int64_t number;
    /* Before a symbol, a number is an address. */
    if (is_number(word, &number) &&
        (next.at == next.end || next.end[-1] == ':' || (isxdigit((unsigned char)*next.at) && next.at - word.end > 1))) {
        out->period = number;
        text = after_period;
    }
    rest = text;
    word = slice_next_word(&rest);
    bool is_record = slice_take_prefix(&(struct slice){word.at, word.end}, "PERF_RECORD_");
    if (slice_take_suffix(&word, ":") || is_record) {
        out->event = word;
        text = rest;
    }
    out->rest = slice_trim(text);
}

static struct perf_header empty_header(struct slice line)
{
    struct slice nothing = {line.end, line.end};
    return (struct perf_header){nothing, nothing, PERF_ABSENT, PERF_ABSENT, PERF_ABSENT, PERF_ABSENT, nothing, nothing};
}

bool perf_parse_header(struct slice line, struct perf_header *out)
{
    *out = empty_header(line);
    struct slice previous = {line.at, line.at}, event = previous;
    for (struct slice rest = line; rest.at < rest.end;) {
        struct slice word = slice_next_word(&rest);
        if (is_time(word, &out->time)) {
            parse_task(before(line, word), out);
            parse_after_time(rest, out);
            return true;
        }
        if (!slice_length(event) && slice_length(word) > 1 && word.end[-1] == ':' &&
            (is_cpu(previous) || is_task_ids(previous, &(int64_t){0}, &(int64_t){0}) ||
             is_number(previous, &(int64_t){0}) || (word.end == line.end && word.at > line.at)))
            event = word;
        previous = word;
    }
    if (!slice_length(event))
        return false;
    parse_task_and_period(before(line, event), out);
    out->event = (struct slice){event.at, event.end - 1};
    out->rest = slice_trim((struct slice){event.end, line.end});
    return true;
}

void perf_parse_bare_header(struct slice line, struct perf_header *out)
{
    *out = empty_header(line);
    parse_task_and_period(line, out);
}

static bool is_hexadecimal(struct slice word, uint64_t *out)
{
    *out = 0;
    for (const char *at = word.at; at < word.end; at++) {
        if (!isxdigit((unsigned char)*at))
            return false;
        *out = *out << 4 | (uint64_t)(*at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10);
    }
    return word.at < word.end && slice_length(word) <= ADDRESS_DIGITS;
}

/* Both a symbol and a path may have parentheses of their own: `f(int) (/tmp/a (deleted))`. */
static struct slice take_module(struct slice *text)
{
    size_t depth = 0;
    for (const char *at = text->end; at > text->at && text->end[-1] == ')';) {
        depth += *--at == ')';
        if (*at != '(' || --depth)
            continue;
        if (at > text->at && !is_blank(at[-1]))
            break;
        struct slice module = {at + 1, text->end - 1};
        *text = slice_trim((struct slice){text->at, at});
        slice_take_suffix(&module, " (deleted)");
        return module;
    }
    return (struct slice){text->end, text->end};
}

static struct slice without_offset(struct slice symbol)
{
    struct slice name = symbol;
    while (name.end > name.at && isxdigit((unsigned char)name.end[-1]))
        name.end--;
    return slice_take_suffix(&name, "+0x") ? name : symbol;
}

bool perf_parse_frame(struct slice line, struct perf_frame *out)
{
    if (!is_hexadecimal(slice_next_word(&line), &out->address))
        return false;
    line = slice_trim(line);
    out->module = take_module(&line);
    out->symbol = without_offset(line);
    out->is_inlined = slices_equal(out->module, slice_of("inlined"));
    if (out->is_inlined || slices_equal(out->module, slice_of("[unknown]")))
        out->module.at = out->module.end;
    return true;
}

/* Where perf finds no line, it prints `??:0`, `MODULE[ADDRESS]` or `SYMBOL+OFFSET`. */
bool perf_parse_source(struct slice line, struct perf_source *out)
{
    *out = (struct perf_source){{line.at, line.at}, .is_inlined = slice_take_suffix(&line, " (inlined)")};
    const char *discriminator = memmem(line.at, slice_length(line), " (discriminator ", strlen(" (discriminator "));
    line.end = discriminator ? discriminator : line.end;
    struct slice file = line;
    while (file.end > file.at && isdigit((unsigned char)file.end[-1]))
        file.end--;
    int64_t number = 0;
    bool has_number = is_number((struct slice){file.end, line.end}, &number);
    if (!has_number || !slice_take_suffix(&file, ":"))
        return has_number ? slice_take_suffix(&file, "+")
                          : slice_take_suffix(&line, ":?") ||
                                (slice_take_suffix(&line, "]") && slice_last_word(line).at == line.at);
    if (!slices_equal(file, slice_of("??")))
        *out = (struct perf_source){file, (uint32_t)number, out->is_inlined};
    return true;
}
