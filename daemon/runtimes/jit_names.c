/*
 * A batch's samples are taken a process at a time. Its distinct addresses go to the reader together: first with the
 * perf map, and those that are left with the jitdump file. So when the reader fails, it is known whose file it had.
 */
#include "daemon/runtimes/jit_names.h"

#include <sys/param.h>

#include "common/budget.h"
#include "common/hash.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/records.h"
#include "daemon/helpers/calls/jit_reader.h"
#include "daemon/runtimes/jit_files.h"
#include "schema/model/frames.h"

/* For all of one process's names in a batch. */
#define READ_DEADLINE (5 * SECOND)
/* A failure may be the machine's fault and not the file's, so the file gets more chances, ever more rarely. */
#define FAILURE_PAUSE MINUTE
#define FAILURE_PAUSE_MAX HOUR

struct jit_names {
    struct jit_files files;
    struct helper reader;
};

struct jit_sample {
    struct sample_record *record;
    size_t process; /* its place */
};

struct jit_samples {
    VECTOR_FIELDS(struct jit_sample);
};

/* The naming of one batch. */
struct naming {
    struct helper *reader;
    struct buffer *out; /* a hash and a source frame for each name, whose id is 1 + its offset */
    struct id_map id_of_hash;

    /* The process at hand. */
    struct jit_process *process;
    struct jit_file file;
    int64_t to_its_clock; /* from the times of samples */
    int64_t deadline;

    /* Its frames that wait for names. Meanwhile each holds the place of its address. */
    VECTOR(u64 *) frames;
    VECTOR(struct jit_address) addresses;
    struct id_map place_of_address;
    uint32_t ids[JIT_ADDRESSES_MAX];   /* by place */
    uint32_t asked[JIT_ADDRESSES_MAX]; /* the places of those in the request at hand */
};

static void naming_cleanup(struct naming *naming)
{
    id_map_free(&naming->id_of_hash);
    vector_free(&naming->frames);
    vector_free(&naming->addresses);
    id_map_free(&naming->place_of_address);
}

struct jit_names *jit_names_new(struct sampler *sampler)
{
    struct jit_names *names = xcalloc(1, sizeof(*names));
    *names = (struct jit_names){{sampler, OPENER, .open_count = 0}, JIT_READER};
    names->reader.memory_max = budget_share(SHARE_PERF_MAPS);
    return names;
}

void jit_names_free(struct jit_names *names)
{
    helper_stop(&names->reader);
    jit_files_cleanup(&names->files);
    free(names);
}

void jit_names_notice(struct jit_names *names, const struct sample_record *sample)
{
    jit_files_notice(&names->files, sample);
}

static void keep_name(void *context, size_t index, struct reader frame)
{
    struct naming *naming = context;
    uint64_t hash = hash_bytes(frame.at, reader_left(&frame), 0);
    uint32_t fresh = (uint32_t)naming->out->count + 1, id = id_map_intern(&naming->id_of_hash, hash, fresh);
    if (id == fresh) {
        put_struct(naming->out, &hash);
        buffer_append(naming->out, frame.at, reader_left(&frame));
    }
    naming->ids[naming->asked[index]] = id;
}

struct jit_name jit_name_of(const struct buffer *all, uint64_t id)
{
    if (!id)
        return (struct jit_name){hash_string(UNNAMED_JIT, 0), {UNNAMED_JIT, "", "", "", "", .file = ""}};
    struct reader in = reader_from(reader_of(all->at, all->count), id - 1);
    struct jit_name name = {.hash = read_u64(&in)};
    get_source_frame(&in, &name.frame);
    return name;
}

/* A reader that holds other indexes may have died through no fault of this file, so a new one tries again. */
static struct error *look_up(struct helper *reader, const struct jit_lookup *lookup, struct jit_progress *out)
{
    bool is_alone = reader->channel < 0;
    scoped(error) struct error *error = jit_reader_name(reader, lookup, out);
    if (!error || is_alone || error->code == ETIMEDOUT)
        return take(&error);
    return jit_reader_name(reader, lookup, out);
}

static void pause_reading(struct jit_process *process, enum jit_format format, const struct error *failure)
{
    if (!process->failure_pause)
        log_line("cannot read the %s of PID %u, so its generated code reads " UNNAMED_JIT ": %s",
                 jit_format_name(format), process->task.pid, failure->message);
    process->failure_pause = MIN(MAX(2 * process->failure_pause, FAILURE_PAUSE), FAILURE_PAUSE_MAX);
    process->paused_until = clock_now(CLOCK_MONOTONIC) + process->failure_pause;
}

/* Asks for the addresses that have no name yet. */
static void name_by_file(struct naming *naming, enum jit_format format)
{
    struct jit_process *process = naming->process;
    if (process->files[format].fd < 0 || clock_now(CLOCK_MONOTONIC) < process->paused_until)
        return;
    scoped(vector) VECTOR(struct jit_address) unnamed = {0};
    for (uint32_t place = 0; place < naming->addresses.count; place++) {
        if (naming->ids[place])
            continue;
        naming->asked[unnamed.count] = place;
        vector_push(&unnamed, naming->addresses.at[place]);
    }
    if (!unnamed.count)
        return;
    naming->file.format = format;
    struct jit_lookup lookup = {
        naming->file, process->files[format].fd, unnamed.at, unnamed.count, naming->deadline, keep_name, naming};
    struct jit_progress progress = {0};
    scoped(error) struct error *error = look_up(naming->reader, &lookup, &progress);
    if (error) {
        pause_reading(process, format, error);
        return;
    }
    process->has_index = true;
    if (format == PERF_MAP)
        process->map_read_size = progress.read_size;
    if (progress.is_partial)
        jit_process_report_size(process, format);
}

/* The perf map goes first: V8 writes that at once, and its jitdump file 2 MB at a time. */
static void name_waiting_frames(struct naming *naming)
{
    memset(naming->ids, 0, naming->addresses.count * sizeof(*naming->ids));
    name_by_file(naming, PERF_MAP);
    name_by_file(naming, JITDUMP);
    vector_each (frame, &naming->frames)
        **frame = jit_frame(naming->ids[**frame]);
    naming->frames.count = naming->addresses.count = 0;
    id_map_clear(&naming->place_of_address);
}

static void add_frame(struct naming *naming, u64 *frame, struct jit_address code)
{
    code.address = jit_frame_value(*frame);
    uint32_t fresh = (uint32_t)naming->addresses.count + 1;
    uint32_t place = id_map_intern(&naming->place_of_address, hash_bytes(&code, sizeof(code), 0), fresh);
    if (place == fresh)
        vector_push(&naming->addresses, code);
    *frame = place - 1;
    vector_push(&naming->frames, frame);
    if (naming->addresses.count == JIT_ADDRESSES_MAX)
        name_waiting_frames(naming);
}

static void add_sample(struct naming *naming, struct sample_record *sample)
{
    const struct jit_process *process = naming->process;
    bool knows_size = sample->map_size != MAP_SIZE_UNKNOWN;
    struct jit_address when = {
        .time = process->files[JITDUMP].fd < 0 ? 0 : (int64_t)sample->time + naming->to_its_clock,
        .least_size = knows_size ? sample->map_size : process->size_before_open,
        .most_size = knows_size ? sample->map_size : process->size_at_open,
    };
    u64 *frames = (u64 *)sample_frames(sample);
    for (u32 i = 0; i < sample->depth; i++)
        if (frame_origin(frames[i]) == FRAME_JIT)
            add_frame(naming, &frames[i], when);
}

static void begin_process(struct naming *naming, struct jit_process *process)
{
    /* Read in this order, the clocks err towards a later time, by which a sample's code has surely been loaded. */
    int64_t own_now = clock_now(CLOCK_MONOTONIC);
    int64_t since_boot = kernel_clock_now(CLOCK_BOOTTIME), now = kernel_clock_now(CLOCK_MONOTONIC);
    naming->process = process;
    naming->deadline = own_now + READ_DEADLINE;
    naming->to_its_clock = process->clock_offset - MAX(since_boot - now, 0);
    naming->file = (struct jit_file){
        .process = process->key,
        .process_start = (int64_t)process->task.started + naming->to_its_clock - FILE_TIME_SLACK,
        .clock_offset = now + process->clock_offset - own_now,
    };
}

static int compare_samples(const void *left, const void *right)
{
    const struct jit_sample *a = left, *b = right;
    return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->record, b->record);
}

/* Those with a stack that may have generated code, a process's together. */
static struct jit_samples find_samples(struct jit_files *files, struct buffer *records)
{
    struct jit_samples samples = {0};
    for (const struct record *record = NULL; (record = record_after(records, record));) {
        struct sample_record *sample = (struct sample_record *)record;
        if (record->type != RECORD_SAMPLE || !sample->own_pid || !sample->depth)
            continue;
        const struct jit_process *process = jit_files_process(files, sample);
        vector_push(&samples, {sample, (size_t)(process - files->processes.at)});
    }
    vector_sort(&samples, compare_samples);
    return samples;
}

/* Tells the reader whose indexes it should keep, and whose are about to be used. */
static void list_indexes(struct jit_names *names, const struct jit_samples *samples)
{
    scoped(vector) VECTOR(struct jit_process_state) states = {0};
    size_t next = 0;
    for (size_t place = 0; place < names->files.processes.count; place++) {
        bool is_busy = false;
        for (; next < samples->count && samples->at[next].process == place; next++)
            is_busy = true;
        if (names->files.processes.at[place].has_index)
            vector_push(&states, {names->files.processes.at[place].key, is_busy});
    }
    if (states.count)
        jit_reader_keep(&names->reader, states.at, states.count, clock_now(CLOCK_MONOTONIC) + READ_DEADLINE);
    else
        helper_stop(&names->reader);
}

void jit_names_apply(struct jit_names *names, struct buffer *records, struct buffer *out)
{
    scoped(vector) struct jit_samples samples = find_samples(&names->files, records);
    list_indexes(names, &samples);
    scoped(naming) struct naming naming = {.reader = &names->reader, .out = out};
    for (size_t next = 0; next < samples.count;) {
        size_t place = samples.at[next].process;
        begin_process(&naming, &names->files.processes.at[place]);
        for (; next < samples.count && samples.at[next].process == place; next++)
            add_sample(&naming, samples.at[next].record);
        name_waiting_frames(&naming);
    }
}

void jit_names_sweep(struct jit_names *names)
{
    jit_files_sweep(&names->files);
}
