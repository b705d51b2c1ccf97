#include "cli/formats/folded_read.h"

#include <math.h>

#include "cli/formats/importer.h"

/* Counts are capped at this. It is more than any profile may sum to, and it still fits an int64_t. */
#define COUNT_CEILING 1e18

/* Takes off `_[k]`, `_[i]` or `_[j]`, or async-profiler's `_[0]` or `_[1]` for a Java method's lower tiers. */
static struct link new_link(struct importer *importer, struct slice spelling)
{
    struct foreign_frame frame = {0};
    if (slice_length(spelling) > strlen("_[k]")) {
        if (slice_take_suffix(&spelling, "_[k]"))
            frame.origin = ORIGIN_KERNEL;
        else if (slice_take_suffix(&spelling, "_[j]") || slice_take_suffix(&spelling, "_[1]") ||
                 slice_take_suffix(&spelling, "_[0]"))
            frame.origin = ORIGIN_JIT;
        else
            frame.is_inlined = slice_take_suffix(&spelling, "_[i]");
    }
    scoped(memory) char *name = xasprintf("%.*s", (int)(slice_length(spelling) & INT32_MAX), spelling.at);
    frame.name = name;
    return importer_link(importer, &frame);
}

static struct error *add_stack(struct importer *importer, struct imported_owner *imported, struct slice stack,
                               double count)
{
    while (stack.at < stack.end) {
        const char *semicolon = memrchr(stack.at, ';', slice_length(stack));
        struct slice spelling = {semicolon ? semicolon + 1 : stack.at, stack.end};
        stack.end = semicolon ? semicolon : stack.at;
        if (spelling.at == spelling.end)
            continue;
        struct link *link = importer_known_link(importer, slice_hash(spelling, 0));
        if (!link->function)
            *link = new_link(importer, spelling);
        importer_push(importer, *link);
    }
    count = fmin(count, COUNT_CEILING);
    return importer_add(importer, imported,
                        (struct foreign_sample){.count = (uint64_t)fmax(round(count), 1),
                                                .amount = (int64_t)count,
                                                .thousandths = (unsigned)lround((count - floor(count)) * 1000)});
}

/* Takes the count off the end of the line, which leaves the stack. Returns false if the line lacks either. */
static bool take_count(struct slice *line, struct buffer *scratch, double *count)
{
    struct slice number = slice_last_word(*line);
    scratch->count = 0;
    buffer_append(scratch, number.at, slice_length(number));
    const char *text = buffer_text(scratch);
    char *rest = NULL;
    *count = strtod(text, &rest);
    for (line->end = number.at; line->end > line->at && strchr(" \t;", line->end[-1]);)
        line->end--;
    return line->end > line->at && !*rest && !strpbrk(text, "xXnN") && *count >= 0;
}

static struct error *read_folded(const struct input *input, const struct query *query, struct profile *profile)
{
    scoped(importer) struct importer importer = importer_start(input, query, profile);
    struct owner owner = importer_nobody(&importer);
    struct imported_owner imported = importer_match_owner(&importer, &owner);
    struct lines lines = lines_of(input->bytes);
    size_t good_count = 0, with_two_counts = 0;
    for (struct slice line; lines_next(&lines, &line);) {
        double count = 0;
        line = slice_trim(line);
        if (line.at == line.end || is_comment(line))
            continue;
        if (!take_count(&line, &importer.scratch, &count)) {
            if (*line.at != '#')
                lines_reject(&lines, lines.number, "left out, as it does not end in a count");
            continue;
        }
        good_count++;
        with_two_counts += take_count(&(struct slice){line.at, line.end}, &importer.scratch, &(double){0});
        struct error *error = count > 0 ? add_stack(&importer, &imported, line, count) : NULL;
        if (error)
            return error_wrap(error, "%s, line %zu", input->path, lines.number);
    }
    if (!good_count || lines.bad_count > good_count)
        return error_new("%s is not an fprof database, nor pprof, `perf script` text, an Rprof file or folded stacks "
                         "such as `main;parse 12`; give -i one of those",
                         input->path);
    lines_report(&lines, input->path);
    if (with_two_counts == good_count)
        log_line("%s: every line ends in two numbers, and only the last is read as its count; if it is a difference, "
                 "give the two profiles to `diff`",
                 input->path);
    importer_finish(&importer);
    return NULL;
}

static struct error *inspect_folded(struct input *input, const char *event __attribute__((unused)))
{
    measure_set(&input->measure, "", SAMPLES_UNIT);
    return NULL;
}

const struct input_format folded_input = {.inspect = inspect_folded, .read = read_folded, .is_text = true};
