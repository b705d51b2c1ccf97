#include "cli/formats/perf_script_read.h"

#include <ctype.h>

#include "cli/formats/importer.h"
#include "cli/formats/perf_event_names.h"
#include "cli/formats/perf_script_samples.h"

#define KERNEL_ADDRESSES UINT64_C(0xffff000000000000)

enum {
    LINES_TO_RECOGNISE = 16,
    EVENTS_NAMED = 8,
    PARTS_MAX = 64,
};

/* The events of a file, with the samples of each. */
struct events {
    struct string_pool names;
    VECTOR(uint64_t) counts;
};

struct reading {
    struct importer importer;
    struct perf_samples samples;
    struct slice event; /* as --event has it, or else the first sample's base */
    struct perf_event_name wanted;
    VECTOR(struct slice) parts; /* the events that are added up, of which no two overlap */
    struct events left_out, counted;
    struct id_map programs; /* by PID: an id of the importer's texts */
    struct buffer name;
};

static void events_cleanup(struct events *events)
{
    string_pool_free(&events->names);
    vector_free(&events->counts);
}

static void reading_cleanup(struct reading *reading)
{
    importer_cleanup(&reading->importer);
    perf_samples_cleanup(&reading->samples);
    vector_free(&reading->parts);
    events_cleanup(&reading->left_out);
    events_cleanup(&reading->counted);
    id_map_free(&reading->programs);
    vector_free(&reading->name);
}

static void events_count(struct events *events, struct slice event)
{
    uint32_t id = string_pool_intern_bytes(&events->names, event.at, slice_length(event));
    vector_pad(&events->counts, (size_t)id + 1);
    events->counts.at[id]++;
}

static const char *events_list(const struct events *events, struct buffer *out)
{
    out->count = 0;
    for (uint32_t id = 0, named = 0; id < events->counts.count && named <= EVENTS_NAMED; id++) {
        if (!events->counts.at[id])
            continue;
        buffer_put(out, named++ ? ", " : "");
        if (named > EVENTS_NAMED)
            buffer_put(out, "and more");
        else
            buffer_printf(out, "%s (%llu)", id ? string_pool_text(&events->names, id) : "an unnamed event",
                          (unsigned long long)events->counts.at[id]);
    }
    return buffer_text(out);
}

/* --show-task-events and its like print these among the samples. */
static bool is_side_record(const struct perf_header *header)
{
    struct slice event = header->event;
    return slice_take_prefix(&event, "PERF_RECORD_");
}

static bool is_event(const struct perf_header *header, struct perf_event_name wanted)
{
    struct perf_event_name name = perf_parse_event(header->event);
    return perf_event_matches(&name, &wanted);
}

/*
 * Moves to the first sample of the event, or of any event if that is NULL. The samples before it are counted in
 * `others`.
 */
static bool find_first(struct perf_samples *samples, const char *event, struct events *others)
{
    while (perf_samples_next(samples)) {
        if (is_side_record(&samples->header))
            continue;
        if (!event || is_event(&samples->header, perf_parse_event(slice_of(event))))
            return true;
        events_count(others, samples->header.event);
    }
    return false;
}

static void set_measure(struct input *input, const struct perf_header *header)
{
    struct slice base = perf_parse_event(header->event).base;
    scoped(vector) struct buffer name = {0};
    buffer_append(&name, base.at, slice_length(base));
    const char *event = buffer_text(&name);
    /* Terms may follow: `cpu-clock/period=1000000/`. */
    bool is_clock = (slice_take_prefix(&base, "cpu-clock") || slice_take_prefix(&base, "task-clock")) &&
                    (base.at == base.end || *base.at == '/');
    const char *unit = header->period == PERF_ABSENT ? SAMPLES_UNIT : is_clock ? "" : *event ? event : "events";
    measure_set(&input->measure, is_clock ? CPU_EVENT : event, unit);
}

static struct error *inspect_perf_script(struct input *input, const char *event)
{
    scoped(perf_samples) struct perf_samples samples = perf_samples_of(input->bytes, 0);
    scoped(events) struct events others = {0};
    scoped(vector) struct buffer list = {0};
    if (!find_first(&samples, event, &others))
        return others.counts.count
                   ? error_new("it has no event %s; give --event one of %s", event, events_list(&others, &list))
                   : error_new("no line in it starts a sample; run `perf script` with its usual fields");
    const struct perf_header *header = &samples.header;
    input->contents = INPUT_HAS_EVENTS | INPUT_HAS_MODULES |
                      (header->time == PERF_ABSENT ? 0 : INPUT_HAS_TIMES | INPUT_HAS_DURATION) |
                      (header->tid == PERF_ABSENT ? 0 : INPUT_HAS_PROCESSES | INPUT_HAS_THREADS);
    if (slice_length(header->command))
        string_pool_intern(&input->keys, "program");
    if (samples.host.at)
        string_pool_intern(&input->keys, "host");
    set_measure(input, header);
    return NULL;
}

/* A process has the name of its main thread, whose first sample may come after those of the others. */
static void name_programs(struct reading *reading)
{
    scoped(perf_samples) struct perf_samples samples = perf_samples_of(reading->importer.input->bytes, 0);
    scoped(id_map) struct id_map has_main = {0};
    while (perf_samples_next(&samples)) {
        const struct perf_header *header = &samples.header;
        uint64_t pid = (uint64_t)header->pid;
        if (header->pid == PERF_ABSENT || is_side_record(header) ||
            id_map_get(header->pid == header->tid ? &has_main : &reading->programs, pid))
            continue;
        uint32_t name =
            string_pool_intern_bytes(&reading->importer.texts, header->command.at, slice_length(header->command));
        if (name)
            id_map_set(&reading->programs, pid, name);
        if (header->pid == header->tid)
            id_map_set(&has_main, pid, 1);
    }
}

static struct imported_owner *find_owner(struct reading *reading, const struct perf_header *header)
{
    struct importer *importer = &reading->importer;
    bool is_new;
    struct imported_owner *imported = importer_find_owner(importer, slice_hash(header->task, 0), &is_new);
    if (!is_new)
        return imported;
    struct owner owner = importer_nobody(importer);
    uint32_t name = string_pool_intern_bytes(&importer->texts, header->command.at, slice_length(header->command));
    if (header->pid == header->tid && name) /* it may have called exec */
        id_map_set(&reading->programs, (uint64_t)header->pid, name);
    uint32_t program = header->pid == PERF_ABSENT ? name : id_map_get(&reading->programs, (uint64_t)header->pid);
    owner.thread.name = string_pool_text(&importer->texts, name);
    owner.thread.program = string_pool_text(&importer->texts, program);
    if (slice_length(reading->samples.host))
        owner.process.host = importer_text(importer, reading->samples.host);
    if (header->tid != PERF_ABSENT) {
        owner.process.boot_id = importer->boot_id;
        owner.process.pid = (uint32_t)(header->pid == PERF_ABSENT ? header->tid : header->pid);
        owner.thread.tid = (uint32_t)header->tid;
    }
    *imported = importer_match_owner(importer, &owner);
    return imported;
}

static struct link new_link(struct reading *reading, const struct perf_frame *frame, struct slice source_line)
{
    struct importer *importer = &reading->importer;
    struct perf_source source = {0};
    if (slice_length(source_line))
        perf_parse_source(source_line, &source);
    reading->name.count = 0;
    buffer_append(&reading->name, frame->symbol.at, slice_length(frame->symbol));
    struct foreign_frame foreign = {
        .name = reading->name.count ? buffer_text(&reading->name) : UNKNOWN_FUNCTION,
        .module_path = importer_text(importer, frame->module),
        .file = importer_text(importer, source.file),
        .line = source.line,
        .is_inlined = frame->is_inlined || source.is_inlined,
    };
    /* Where there is neither a symbol nor a module, the address may be rubbish. */
    if (frame->address >= KERNEL_ADDRESSES && (*foreign.module_path || strcmp(foreign.name, UNKNOWN_FUNCTION) != 0))
        foreign.origin = ORIGIN_KERNEL;
    return importer_link(importer, &foreign);
}

static bool is_inlined(const struct perf_frame_lines *lines)
{
    struct slice last = slice_length(lines->source) ? lines->source : lines->frame;
    return slice_take_suffix(&last, " (inlined)");
}

/* The nearest frame outwards that is not inlined. It is parsed once, when a frame inside it needs that. */
struct outer_frame {
    struct slice line;
    bool is_parsed;
    struct perf_frame frame;
};

/* An inlined frame has no module, but it has the address of the frame that does. */
static struct slice module_of_inlined(struct slice line, struct outer_frame *outer)
{
    if (!outer->is_parsed && !perf_parse_frame(slice_trim(outer->line), &outer->frame))
        outer->frame.module = slice_of("");
    outer->is_parsed = true;
    struct perf_frame own;
    bool is_inside = perf_parse_frame(slice_trim(line), &own) && own.address == outer->frame.address;
    return is_inside ? slice_cut(outer->frame.module, SYMBOL_LENGTH_MAX) : slice_of("");
}

/* `module` is set only for an inlined frame. */
static struct link find_link(struct reading *reading, const struct perf_frame_lines *lines, struct slice module)
{
    uint64_t key = slice_hash(lines->frame, 0);
    if (slice_length(lines->source) || slice_length(module))
        key = slice_hash(module, slice_hash(lines->source, key));
    struct link *link = importer_known_link(&reading->importer, key);
    if (link->function)
        return *link;
    struct perf_frame frame;
    if (!perf_parse_frame(slice_trim(lines->frame), &frame)) {
        lines_reject(&reading->samples.lines, lines->number, "read as " UNKNOWN_FUNCTION ", as it is not a frame");
        return importer_link(&reading->importer, &(struct foreign_frame){.name = UNKNOWN_FUNCTION});
    }
    frame.module = slice_length(module) ? module : frame.module;
    return *link = new_link(reading, &frame, lines->source);
}

/* Whether the file ends in the middle of a frame's line, before the module that the other frames have. */
static bool is_cut_off(const struct reading *reading)
{
    const struct perf_frame_lines *frames = reading->samples.frames.at;
    size_t count = reading->samples.frames.count;
    struct slice last = count ? frames[count - 1].frame : slice_of("");
    if (last.end != (const char *)reading->importer.input->bytes.end || slice_take_suffix(&last, ")"))
        return false;
    return count > 1 ? frames[count - 2].frame.end[-1] == ')' : memmem(last.at, slice_length(last), " (", 2) != NULL;
}

static void push_frames(struct reading *reading)
{
    size_t count = reading->samples.frames.count;
    struct link *links = vector_extend(&reading->importer.stack, count);
    if (is_cut_off(reading)) {
        lines_reject(&reading->samples.lines, reading->samples.frames.at[--count].number,
                     "cut off, so its stack is " MARKER_INCOMPLETE);
        links[count] = importer_link(&reading->importer, &(struct foreign_frame){.name = MARKER_INCOMPLETE});
    }
    struct outer_frame outer = {.line = slice_of("")};
    while (count--) {
        const struct perf_frame_lines *lines = &reading->samples.frames.at[count];
        struct slice module = slice_of("");
        if (is_inlined(lines)) {
            module = module_of_inlined(lines->frame, &outer);
        } else {
            outer.line = lines->frame;
            outer.is_parsed = false;
        }
        links[count] = find_link(reading, lines, module);
    }
}

static void note_side_record(struct reading *reading, const struct perf_header *header)
{
    int64_t lost;
    struct slice rest = header->rest;
    if (slices_equal(header->event, slice_of("PERF_RECORD_LOST")) && slice_take_prefix(&rest, "lost ") &&
        slice_take_decimal(&rest, &lost) && lost <= UINT32_MAX)
        reading->importer.profile->coverage.lost += (uint64_t)lost;
}

static bool has_event_spelled(const struct input *input, struct slice spelling)
{
    scoped(perf_samples) struct perf_samples samples = perf_samples_of(input->bytes, 0);
    while (perf_samples_next(&samples))
        if (slices_equal(samples.header.event, spelling))
            return true;
    return false;
}

static void choose_event(struct reading *reading, const struct perf_header *first)
{
    const char *asked = reading->importer.query->event;
    reading->event = asked ? slice_of(asked) : perf_parse_event(first->event).base;
    reading->wanted = perf_parse_event(reading->event);
    /* `--event cycles` must get `cycles`, even if a `cycles:u` that overlaps it comes first. */
    if (asked && has_event_spelled(reading->importer.input, reading->event))
        vector_push(&reading->parts, reading->event);
}

/* Events such as `cycles:u` and `cycles:k`, or those of two kinds of core, are parts of one measure. */
static bool is_counted(struct reading *reading, const struct perf_header *header)
{
    vector_each (part, &reading->parts)
        if (slices_equal(*part, header->event))
            return true;
    struct perf_event_name name = perf_parse_event(header->event);
    if (!perf_event_matches(&name, &reading->wanted) || reading->parts.count == PARTS_MAX)
        return false;
    vector_each (part, &reading->parts) {
        struct perf_event_name counted = perf_parse_event(*part);
        if (perf_events_overlap(&name, &counted))
            return false;
    }
    vector_push(&reading->parts, header->event);
    return true;
}

static struct error *add_sample(struct reading *reading, const struct perf_header *header)
{
    const struct input *input = reading->importer.input;
    if (!is_counted(reading, header)) {
        events_count(&reading->left_out, header->event);
        return NULL;
    }
    bool has_periods = strcmp(input->measure.unit, SAMPLES_UNIT) != 0;
    if ((input->contents & INPUT_HAS_TIMES && header->time == PERF_ABSENT) ||
        (has_periods && header->period == PERF_ABSENT)) {
        lines_reject(&reading->samples.lines, reading->samples.number,
                     "left out, as it lacks the time or period that the first sample has");
        return NULL;
    }
    events_count(&reading->counted, header->event);
    struct imported_owner *imported = find_owner(reading, header);
    if (imported->is_wanted)
        push_frames(reading);
    return importer_add(&reading->importer, imported,
                        (struct foreign_sample){header->time, .count = 1, .amount = has_periods ? header->period : 1});
}

static void mention_events(struct reading *reading)
{
    const char *path = reading->importer.input->path;
    if (reading->left_out.counts.count)
        log_line("%s: reading %.*s; the samples of %s are left out, and --event picks those", path,
                 (int)(slice_length(reading->event) & INT32_MAX), reading->event.at,
                 events_list(&reading->left_out, &reading->name));
    if (reading->counted.names.texts.count > 1)
        log_line("%s: %s count as one event; --event with a whole name picks one", path,
                 events_list(&reading->counted, &reading->name));
}

static bool tells_processes_apart(const struct query *query)
{
    vector_each (split, &query->splits)
        if (split->has_pid && !split->has_tid)
            return true;
    return selection_pids(&query->selection, &(uint32_t){0});
}

static struct error *read_perf_script(const struct input *input, const struct query *query, struct profile *profile)
{
    scoped(reading) struct reading reading = {importer_start(input, query, profile),
                                              .samples = perf_samples_of(input->bytes, IMPORT_DEPTH_MAX)};
    const struct perf_header *header = &reading.samples.header;
    bool needs_programs = query->splits.count || query->selection.conditions.count;
    while (perf_samples_next(&reading.samples)) {
        if (is_side_record(header)) {
            note_side_record(&reading, header);
            continue;
        }
        if (!reading.event.at) {
            choose_event(&reading, header);
            if (header->pid == PERF_ABSENT && header->tid != PERF_ABSENT && tells_processes_apart(query))
                log_line("%s has no PIDs, so each thread counts as a process; run `perf script -F +pid`", input->path);
            if (needs_programs && header->pid != PERF_ABSENT)
                name_programs(&reading);
        }
        struct error *error = add_sample(&reading, header);
        if (error)
            return error_wrap(error, "%s, line %zu", input->path, reading.samples.number);
    }
    lines_report(&reading.samples.lines, input->path);
    mention_events(&reading);
    importer_finish(&reading.importer);
    return NULL;
}

/* Every line of folded stacks ends in a number. Only some of perf's headers do. */
static bool is_perf_script(const void *start, size_t size)
{
    struct lines lines = lines_of(reader_of(start, size));
    unsigned for_perf = 0, for_folded = 0, seen = 0;
    for (struct slice raw; seen < LINES_TO_RECOGNISE && lines_next(&lines, &raw);) {
        struct slice line = slice_trim(raw), last = slice_last_word(line);
        if (line.at == line.end || is_comment(line))
            continue;
        seen++;
        struct perf_header header;
        struct perf_frame frame;
        bool is_header = perf_parse_header(line, &header) && (header.time != PERF_ABSENT || header.tid != PERF_ABSENT);
        if (isdigit((unsigned char)*last.at) && isdigit((unsigned char)last.end[-1]) &&
            (!is_header || header.time == PERF_ABSENT || memchr(line.at, ';', slice_length(line))))
            for_folded++;
        else
            for_perf += is_header || (perf_parse_frame(line, &frame) && (*raw.at == '\t' || line.end[-1] == ')'));
    }
    return for_perf && for_perf >= for_folded;
}

const struct input_format perf_script_input = {is_perf_script, inspect_perf_script, read_perf_script, .is_text = true};
