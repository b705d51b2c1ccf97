#include "cli/formats/folded_read.h"

#include <ctype.h>
#include <math.h>

#include "common/name_parts.h"
#include "common/progress.h"
#include "common/text.h"

#define COUNT_MAX 9e15

enum {
    DEPTH_MAX = 1 << 16,
    BAD_LINES_SHOWN = 10
};

struct folding {
    const struct query *query;
    struct profile *profile;
    uint32_t group;
    struct string_pool spellings;
    VECTOR(uint32_t) frames; /* by spelling */
    struct name_parts parts;
    struct buffer text, namespace_name, scratch;
    VECTOR(size_t) bad_lines;
    size_t good_count, bad_count;
    double sum;
};

static void folding_cleanup(struct folding *folding)
{
    string_pool_free(&folding->spellings);
    vector_free(&folding->frames);
    name_parts_cleanup(&folding->parts);
    vector_free(&folding->text);
    vector_free(&folding->namespace_name);
    vector_free(&folding->scratch);
    vector_free(&folding->bad_lines);
}

/* Takes off `_[k]`, `_[i]` or `_[j]`, and returns its letter. */
static char take_annotation(struct buffer *name)
{
    const char *end = buffer_text(name) + name->count;
    if (name->count <= 4 || strncmp(end - 4, "_[", 2) != 0 || !strchr("kij", end[-2]) || end[-1] != ']')
        return 0;
    name->count -= 4;
    return end[-2];
}

static uint32_t new_frame(struct folding *folding, const char *spelling)
{
    folding->text.count = folding->namespace_name.count = 0;
    buffer_put(&folding->text, spelling);
    char annotation = take_annotation(&folding->text);
    const char *text = buffer_text(&folding->text);
    name_split_foreign(text, &folding->parts);
    buffer_append(&folding->namespace_name, folding->parts.name.at, folding->parts.namespace_length);
    struct function function = {buffer_text(&folding->parts.name), text, "", buffer_text(&folding->namespace_name),
                                .module = 0};
    struct module module = {annotation == 'j' ? ORIGIN_JIT : ORIGIN_NATIVE, "", "", "", 0, ""};
    if (annotation == 'k')
        module = (struct module){ORIGIN_KERNEL, "[kernel]", "", "", 0, ""};
    if (!strcmp(text, MARKER_INCOMPLETE) || !strcmp(text, MARKER_TRUNCATED))
        module.origin = ORIGIN_MARKER;
    struct code code = {&function, &module, "", 0, "", annotation == 'i', false, 0};
    uint32_t id = query_frame(folding->query, folding->profile, &code, &folding->scratch);
    profile_note_spelling(folding->profile, id, function.name, text);
    return id;
}

static struct error *add_stack(struct folding *folding, const char *at, const char *end, double count)
{
    struct profile *profile = folding->profile;
    struct tally tally = {(uint64_t)fmax(round(count), 1), llround(count * UNTIMED_WEIGHT)};
    uint32_t node = folding->group, caller = 0, depth = 0;
    profile->coverage.selected += tally.count;
    for (const char *next; folding->query->grouping && at < end; at = next + 1) {
        next = memchr(at, ';', (size_t)(end - at));
        next = next ? next : end;
        uint32_t spelling = string_pool_intern_bytes(&folding->spellings, at, (size_t)(next - at));
        if (!spelling)
            continue;
        if (++depth > DEPTH_MAX)
            return error_new("a stack has more than %d frames; shorten it", DEPTH_MAX);
        if (spelling > folding->frames.count)
            vector_push(&folding->frames, new_frame(folding, string_pool_text(&folding->spellings, spelling)));
        uint32_t frame = folding->frames.at[spelling - 1];
        if (!caller && profile->frames.at[frame].origin == ORIGIN_MARKER)
            profile->coverage.incomplete += tally.count;
        node = caller ? query_enter(folding->query, profile, node, frame, spelling == caller)
                      : profile_child(profile, node, frame);
        caller = spelling;
    }
    profile_add(profile, node, tally);
    progress_count(tally.count);
    return NULL;
}

/* Moves `*end` back to the end of the stack. False if the line has no stack, or no count after it. */
static bool take_count(struct folding *folding, const char *line, const char **end, double *count)
{
    const char *number = *end;
    while (number > line && !isblank((unsigned char)number[-1]))
        number--;
    folding->text.count = 0;
    buffer_append(&folding->text, number, (size_t)(*end - number));
    const char *text = buffer_text(&folding->text);
    char *rest = NULL;
    *count = strtod(text, &rest);
    for (*end = number; *end > line && strchr(" \t;", (*end)[-1]);)
        --*end;
    return *end > line && !*rest && !strpbrk(text, "xXnN") && *count >= 0;
}

static struct error *add_line(struct folding *folding, const char *line, const char *end, size_t number)
{
    while (line < end && isblank((unsigned char)*line))
        line++;
    while (end > line && isblank((unsigned char)end[-1]))
        end--;
    double count = 0;
    if (line == end || (*line == '#' && (line + 1 == end || isblank((unsigned char)line[1]))))
        return NULL;
    if (!take_count(folding, line, &end, &count)) {
        if (*line != '#' && folding->bad_count++ < BAD_LINES_SHOWN)
            vector_push(&folding->bad_lines, number);
        return NULL;
    }
    folding->good_count++;
    if ((folding->sum += count) > COUNT_MAX)
        return error_new("the counts add up to more than %g; scale them down", COUNT_MAX);
    return count > 0 ? add_stack(folding, line, end, count) : NULL;
}

static struct error *add_lines(struct folding *folding, const char *path, const char *at, const char *end)
{
    char separator = memchr(at, '\n', (size_t)(end - at)) ? '\n' : '\r';
    for (size_t number = 1; at < end; number++) {
        const char *next = memchr(at, separator, (size_t)(end - at)), *last = next = next ? next : end;
        while (last > at && last[-1] == '\r')
            last--;
        at += last - at >= 3 && !memcmp(at, "\xef\xbb\xbf", 3) ? 3 : 0;
        TRY(error_wrap(add_line(folding, at, last, number), "%s, line %zu", path, number));
        at = next + (next < end);
    }
    return NULL;
}

static struct error *report_bad_lines(const struct folding *folding, const char *path)
{
    if (!folding->good_count || folding->bad_count > folding->good_count)
        return error_new("%s is not an fprof database, nor folded stacks such as `main;parse 12`; give -i one of those",
                         path);
    vector_each (number, &folding->bad_lines)
        log_line("%s, line %zu: left out, as it does not end in a count", path, *number);
    if (folding->bad_count > BAD_LINES_SHOWN)
        log_line("%s: %zu more lines left out", path, folding->bad_count - BAD_LINES_SHOWN);
    return NULL;
}

struct error *folded_read(const struct input *input, const struct query *query, struct profile *profile)
{
    const char *start = (const char *)input->bytes.at, *end = (const char *)input->bytes.end;
    if (memchr(start, 0, (size_t)(end - start)))
        return error_new(
            "%s is not an fprof database, nor UTF-8 text; if it is UTF-16, convert it with `iconv -f UTF-16`",
            input->path);
    /* Files merge as hosts, so that --split host tells them apart. */
    struct owner owner = {{.name = "", .program = "", .user = "(none)", .cgroup = "", .unit = "", .container = ""},
                          {.host = input->path, .boot_id = ""}};
    scoped(folding) struct folding folding = {query, profile, .group = split_node(&query->splits, &owner, profile)};
    TRY(add_lines(&folding, input->path, start, end));
    return report_bad_lines(&folding, input->path);
}
