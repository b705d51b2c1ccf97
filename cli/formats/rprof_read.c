/*
 * A header gives the interval in microseconds, and starts each run that was appended. Then each tick of the timer has a
 * record: four numbers on memory, if that was asked for, and the calls from the leaf up.
 *
 *     memory profiling: line profiling: sample.interval=20000
 *     #File 1: app.R
 *     :1:2:3:4:"<GC>" 1#7 "stats::lm" 1#20
 *
 * `1#7` is a line of the function that follows it, so one at the end is at the top level. Nothing in a name is
 * escaped.
 */
#include "cli/formats/rprof_read.h"

#include "cli/formats/importer.h"

#define INTERVAL_MAX DAY
#define TIME_MAX (100 * 365 * DAY)

enum {
    MEMORY_FIELDS = 4
};

struct source_line {
    int64_t file, line; /* 0 if there is none */
};

struct reading {
    struct importer importer;
    struct lines lines;
    struct imported_owner imported; /* each run has its own, so that no call lasts from one into the next */
    int64_t time, interval;
    struct id_map file_ids; /* 1 + a position in `files` */
    VECTOR(const char *) files;
    struct buffer name;
};

static void reading_cleanup(struct reading *reading)
{
    importer_cleanup(&reading->importer);
    id_map_free(&reading->file_ids);
    vector_free(&reading->files);
    vector_free(&reading->name);
}

static bool is_header(struct slice line, int64_t *microseconds)
{
    line = slice_trim(line);
    slice_take_prefix(&line, "memory profiling: ");
    slice_take_prefix(&line, "GC profiling: ");
    slice_take_prefix(&line, "line profiling: ");
    return slice_take_prefix(&line, "sample.interval=") && slice_take_decimal(&line, microseconds) &&
           line.at == line.end;
}

static bool take_file_number(struct slice *line, int64_t *number)
{
    struct slice rest = *line;
    if (!slice_take_prefix(&rest, "#File ") || !slice_take_decimal(&rest, number) || !slice_take_prefix(&rest, ":"))
        return false;
    *line = slice_trim(rest);
    return true;
}

static bool take_memory(struct slice *line)
{
    struct slice rest = *line;
    for (unsigned field = 0; field < MEMORY_FIELDS; field++)
        if (!slice_take_prefix(&rest, ":") || !slice_take_decimal(&rest, &(int64_t){0}))
            return false;
    if (!slice_take_prefix(&rest, ":"))
        return false;
    *line = rest;
    return true;
}

static bool take_source_line(struct slice *line, struct source_line *out)
{
    struct slice rest = *line;
    struct source_line source;
    if (!slice_take_decimal(&rest, &source.file) || !slice_take_prefix(&rest, "#") ||
        !slice_take_decimal(&rest, &source.line) || (rest.at < rest.end && !is_blank(*rest.at)))
        return false;
    *line = rest;
    *out = source;
    return true;
}

/*
 * Whether this can follow the quote that ends a name: nothing, another name, or a source line such as `1#7`, which may
 * be cut off.
 */
static bool follows_name(struct slice rest)
{
    if (rest.at < rest.end && !is_blank(*rest.at))
        return false;
    while (rest.at < rest.end && is_blank(*rest.at))
        rest.at++;
    if (slice_take_decimal(&rest, &(int64_t){0}))
        return rest.at == rest.end || *rest.at == '#';
    return rest.at == rest.end || *rest.at == '"';
}

static bool starts_record(struct slice line)
{
    if (slice_take_prefix(&line, "\""))
        return !follows_name(line);
    return take_memory(&line) || take_source_line(&line, &(struct source_line){0}) ||
           take_file_number(&line, &(int64_t){0}) || is_header(line, &(int64_t){0});
}

/* Reads a name from just after its opening quote. A name can span lines. Returns false if it was cut off. */
static bool take_name(struct reading *reading, struct slice *line)
{
    reading->name.count = 0;
    for (;;) {
        for (const char *at = line->at; (at = memchr(at, '"', (size_t)(line->end - at))); at++) {
            if (follows_name((struct slice){at + 1, line->end})) {
                buffer_append(&reading->name, line->at, (size_t)(at - line->at));
                line->at = at + 1;
                return true;
            }
        }
        buffer_append(&reading->name, line->at, slice_length(*line));
        buffer_put(&reading->name, "\n");
        struct lines ahead = reading->lines;
        if (!lines_next(&ahead, line) || starts_record(*line))
            return false;
        reading->lines = ahead;
    }
}

static void push_call(struct reading *reading, const char *name, struct source_line source)
{
    uint32_t file = id_map_get(&reading->file_ids, (uint64_t)source.file);
    uint64_t where = pair_key(file, (uint32_t)source.line);
    struct link *link =
        importer_known_link(&reading->importer, hash_string(name, hash_bytes(&where, sizeof(where), 0)));
    if (!link->function) {
        const char *colons = strstr(name, "::");
        struct foreign_frame frame = {
            .name = *name ? name : UNKNOWN_FUNCTION,
            .namespace_name = importer_text(&reading->importer, (struct slice){name, colons ? colons : name}),
            .file = file ? reading->files.at[file - 1] : NULL,
            .line = file ? (uint32_t)source.line : 0,
            .origin = ORIGIN_INTERPRETED};
        *link = importer_link(&reading->importer, &frame);
    }
    importer_push(&reading->importer, *link);
}

/*
 * The top level is not a function, but it has lines. When it is the whole stack, it gets the name that summaryRprof
 * gives it.
 */
static void push_top_level(struct reading *reading, struct source_line source)
{
    const struct grouping *by = reading->importer.query->grouping;
    if (by && by->uses_lines && by->has_place)
        push_call(reading, "<top level>", source);
    else if (!reading->importer.stack.count)
        push_call(reading, "<no location>", source);
}

/* False if the record was cut off. */
static bool push_calls(struct reading *reading, struct slice line)
{
    for (struct source_line source = {0};;) {
        while (line.at < line.end && is_blank(*line.at))
            line.at++;
        if (line.at == line.end) {
            if (source.file)
                push_top_level(reading, source);
            return true;
        }
        if (take_source_line(&line, &source))
            continue;
        if (!slice_take_prefix(&line, "\"") || !take_name(reading, &line))
            return false;
        push_call(reading, buffer_text(&reading->name), source);
        source = (struct source_line){0};
    }
}

static struct error *add_record(struct reading *reading, struct slice line)
{
    size_t number = reading->lines.number;
    if (!take_memory(&line) && *line.at != '"' && !starts_record(line)) {
        lines_reject(&reading->lines, number, "left out, as it is not a record of Rprof's");
        return NULL;
    }
    if (!push_calls(reading, line)) {
        lines_reject(&reading->lines, number, "the record is cut off, so its stack starts with " MARKER_INCOMPLETE);
        push_call(reading, MARKER_INCOMPLETE, (struct source_line){0});
    }
    struct foreign_sample sample = {reading->time, .count = 1, .amount = reading->interval};
    if ((reading->time += reading->interval) > TIME_MAX)
        return error_new("its samples add up to more than 100 years; check sample.interval");
    /* A tick at which no R code ran is no sample, in summaryRprof too. */
    return reading->importer.stack.count ? importer_add(&reading->importer, &reading->imported, sample) : NULL;
}

static struct error *start_run(struct reading *reading, int64_t microseconds)
{
    if (!microseconds || microseconds > INTERVAL_MAX / MICROSECOND)
        return error_new("sample.interval is not between a microsecond and a day; correct it");
    reading->interval = microseconds * MICROSECOND;
    id_map_free(&reading->file_ids);
    struct importer *importer = &reading->importer;
    struct owner owner = importer_nobody(importer);
    reading->imported = importer_match_owner(importer, &owner);
    if (importer->query->keeps_samples)
        reading->imported.thread = profile_frame_id(
            importer->profile, (struct profile_frame){.name = "R", .identity = importer->profile->frames.count});
    return NULL;
}

static struct error *add_line(struct reading *reading, struct slice line)
{
    int64_t number = 0;
    while (line.at < line.end && is_blank(*line.at))
        line.at++;
    if (is_header(line, &number))
        return start_run(reading, number);
    if (take_file_number(&line, &number)) {
        vector_push(&reading->files, importer_text(&reading->importer, line));
        if (number)
            id_map_set(&reading->file_ids, (uint64_t)number, (uint32_t)reading->files.count);
        return NULL;
    }
    return line.at == line.end || is_comment(line) ? NULL : add_record(reading, line);
}

static struct error *read_rprof(const struct input *input, const struct query *query, struct profile *profile)
{
    scoped(reading) struct reading reading = {importer_start(input, query, profile), .lines = lines_of(input->bytes)};
    for (struct slice line; lines_next(&reading.lines, &line);) {
        struct error *error = add_line(&reading, line);
        if (error)
            return error_wrap(error, "%s, line %zu", input->path, reading.lines.number);
    }
    lines_report(&reading.lines, input->path);
    importer_finish(&reading.importer);
    return NULL;
}

static bool is_rprof(const void *start, size_t size)
{
    struct lines lines = lines_of(reader_of(start, size));
    for (struct slice line; lines_next(&lines, &line);)
        if (slice_length(slice_trim(line)) && !is_comment(slice_trim(line)))
            return is_header(line, &(int64_t){0});
    return false;
}

/* Its clock is the CPU time used, so it does not tell how long the run took. */
static struct error *inspect_rprof(struct input *input, const char *event __attribute__((unused)))
{
    input->contents = INPUT_HAS_TIMES;
    measure_set(&input->measure, CPU_EVENT, "");
    return NULL;
}

const struct input_format rprof_input = {is_rprof, inspect_rprof, read_rprof, .is_text = true};
