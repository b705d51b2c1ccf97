#include "daemon/runtimes/jit_names.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "common/budget.h"
#include "daemon/capture/binaries.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/sampler_runtimes.h"
#include "daemon/runtimes/jitdump.h"
#include "daemon/runtimes/perf_map.h"

#define RETRY_INTERVAL SECOND
/* A search for a jitdump file reads all the mappings, and a JIT makes the file as it starts. */
#define DUMP_RETRY_INTERVAL_MAX MINUTE
#define PROCESS_IDLE_MAX (2 * MINUTE)
/* File times are coarse. */
#define FILE_TIME_SLACK (20 * MILLISECOND)

enum {
    ENTRY_MEMORY = 32, /* with its part of the index */
    OPEN_MAPS_MAX = 256
};

enum source {
    PERF_MAP,
    JITDUMP,
    SOURCES
};

static const struct code_format *const formats[SOURCES] = {&perf_map_format, &jitdump_format};

struct jit_process {
    u64 key;
    struct opened_file files[SOURCES];
    struct code_map perf_map;
    struct jitdump dump;
    int64_t clock_offset;                    /* of the times in its jitdump file, from the kernel's */
    uint32_t size_before_open, size_at_open; /* between which the perf map was for a sample that does not know */
    bool is_watched;                         /* the BPF program has an entry for it */
    bool has_samples;                        /* that wait for their names */
    int64_t last_seen, last_tried[SOURCES], dump_pause;
};

struct jit_names {
    struct sampler *sampler;
    struct helper opener;
    VECTOR(struct jit_process) processes;
    struct id_map place_of_key;
    size_t open_count;
    struct buffer name;
};

struct jit_names *jit_names_new(struct sampler *sampler)
{
    struct jit_names *names = xcalloc(1, sizeof(*names));
    *names = (struct jit_names){sampler, OPENER, .open_count = 0};
    return names;
}

static struct code_map *map_of(struct jit_process *process, enum source source)
{
    return source == PERF_MAP ? &process->perf_map : &process->dump.map;
}

static void unwatch(struct jit_names *names, struct jit_process *process)
{
    if (process->is_watched)
        sampler_unwatch_perf_map(names->sampler, process->key);
    process->is_watched = false;
    for (enum source source = 0; source < SOURCES; source++) {
        names->open_count -= process->files[source].fd >= 0;
        fd_cleanup(&process->files[source].fd);
    }
}

static void forget(struct jit_process *process)
{
    for (enum source source = 0; source < SOURCES; source++)
        code_map_cleanup(map_of(process, source));
}

void jit_names_free(struct jit_names *names)
{
    vector_each (process, &names->processes) {
        unwatch(names, process);
        forget(process);
    }
    helper_stop(&names->opener);
    vector_free(&names->processes);
    id_map_free(&names->place_of_key);
    vector_free(&names->name);
    free(names);
}

/* /tmp is anyone's, and keeps the maps of earlier holders of a PID. */
static bool is_its_own(int fd, enum source source, const struct task_identity *task)
{
    int64_t started = kernel_boot_time() + (int64_t)task->started;
    struct stat file;
    return !fstat(fd, &file) && file.st_size <= formats[source]->size_max &&
           timespec_to_ns(file.st_mtim) >= started - FILE_TIME_SLACK;
}

static struct opened_file open_in_tmp(struct jit_names *names, const struct sample_record *sample, const char *path)
{
    const struct task_identity *task = &sample->task;
    struct opened_file file = opener_open_own(&names->opener, task->tid, task->uid, path);
    if (file.fd < 0 && sample->own_pid == task->pid) /* it may have exited */
        file = opener_open_own(&names->opener, 0, task->uid, path);
    return file;
}

static struct opened_file open_perf_map(struct jit_names *names, const struct sample_record *sample)
{
    scoped(memory) char *path = xasprintf("/tmp/perf-%u.map", sample->own_pid);
    return open_in_tmp(names, sample, path);
}

/* A JIT maps the file to say where it is. .NET may not, and has it in /tmp. */
static struct opened_file open_dump(struct jit_names *names, const struct sample_record *sample)
{
    scoped(memory) char *path = xasprintf("/tmp/jit-%u.dump", sample->own_pid);
    struct opened_file file = opener_open_marked(&names->opener, sample->task.tid, sample->task.uid, basename(path));
    if (file.fd < 0)
        file = open_in_tmp(names, sample, path);
    if (file.copied) /* it would not show the records that replace these */
        fd_cleanup(&file.fd);
    return file;
}

/* True if it is open now, and was not before. */
static bool try_to_open(struct jit_names *names, struct jit_process *process, enum source source,
                        const struct sample_record *sample)
{
    struct opened_file *file = &process->files[source];
    int64_t pause = source == JITDUMP ? process->dump_pause : RETRY_INTERVAL;
    if (file->fd >= 0 || names->open_count >= OPEN_MAPS_MAX ||
        (process->is_watched && process->last_seen - process->last_tried[source] < pause))
        return false;
    *file = source == JITDUMP ? open_dump(names, sample) : open_perf_map(names, sample);
    process->last_tried[source] = clock_now(CLOCK_MONOTONIC);
    if (source == JITDUMP && file->fd >= 0)
        process->clock_offset = clock_offsets_of(sample->task.pid).monotonic;
    if (source == JITDUMP)
        process->dump_pause = MIN(MAX(2 * pause, RETRY_INTERVAL), DUMP_RETRY_INTERVAL_MAX);
    if (file->fd >= 0 && !is_its_own(file->fd, source, &sample->task))
        fd_cleanup(&file->fd);
    names->open_count += file->fd >= 0;
    return file->fd >= 0;
}

void jit_names_notice(struct jit_names *names, const struct sample_record *sample)
{
    u64 key = process_key(&sample->task);
    uint32_t place = id_map_intern(&names->place_of_key, key, (uint32_t)names->processes.count + 1);
    if (place > names->processes.count)
        vector_push(&names->processes, {.key = key, .files = {{.fd = -1}, {.fd = -1}}});
    struct jit_process *process = &names->processes.at[place - 1];
    process->last_seen = clock_now(CLOCK_MONOTONIC);
    process->has_samples = true;
    bool has_new_map = try_to_open(names, process, PERF_MAP, sample);
    if (try_to_open(names, process, JITDUMP, sample) || has_new_map || !process->is_watched)
        sampler_watch_perf_map(names->sampler, key, process->files[PERF_MAP].fd, process->files[JITDUMP].fd >= 0);
    process->is_watched = true;
    if (has_new_map) {
        process->size_before_open = process->perf_map.read_size;
        process->size_at_open = (uint32_t)lseek(process->files[PERF_MAP].fd, 0, SEEK_END);
    }
}

static size_t room_for(const struct jit_names *names, const struct code_map *wanting)
{
    size_t room = budget_share(SHARE_PERF_MAPS) / ENTRY_MEMORY;
    vector_each (process, &names->processes)
        for (enum source source = 0; source < SOURCES; source++)
            room -= map_of(process, source) == wanting ? 0 : MIN(map_of(process, source)->entries.count, room);
    return room;
}

/* An idle process's index goes first, because it can be read again when the process next runs. */
static void make_room(struct jit_names *names, struct code_map *wanting)
{
    struct jit_process *idlest = NULL;
    struct code_map *largest = wanting;
    vector_each (process, &names->processes) {
        for (enum source source = 0; source < SOURCES; source++) {
            struct code_map *map = map_of(process, source);
            if (!process->has_samples && map->entries.count && (!idlest || process->last_seen < idlest->last_seen))
                idlest = process;
            if (map->entries.count > largest->entries.count)
                largest = map;
        }
    }
    if (idlest)
        forget(idlest);
    else
        code_map_forget_older_half(largest);
}

void jit_names_refresh(struct jit_names *names)
{
    vector_each (process, &names->processes) {
        for (enum source source = 0; source < SOURCES && process->has_samples; source++) {
            struct code_map *map = map_of(process, source);
            int fd = process->files[source].fd;
            while (fd >= 0 && !code_map_refresh(map, formats[source], fd, room_for(names, map)))
                make_room(names, map);
        }
    }
    vector_each (process, &names->processes)
        process->has_samples = false;
}

static bool name_by_perf_map(const struct jit_process *process, const struct sample_record *sample, u64 address,
                             struct buffer *name)
{
    bool knows_size = sample->map_size != MAP_SIZE_UNKNOWN;
    int fd = process->files[PERF_MAP].fd;
    return fd >= 0 &&
           perf_map_name(&process->perf_map, fd, address, knows_size ? sample->map_size : process->size_before_open,
                         knows_size ? sample->map_size : process->size_at_open, name);
}

static struct jitdump_moment moment_in_dump(const struct jit_process *process, const struct sample_record *sample)
{
    if (!process || process->files[JITDUMP].fd < 0)
        return (struct jitdump_moment){0, 0};
    /* Read in this order, the clocks err towards a later sample, by which its code has surely been loaded. */
    int64_t since_boot = kernel_clock_now(CLOCK_BOOTTIME), now = kernel_clock_now(CLOCK_MONOTONIC);
    int64_t to_its_clock = process->clock_offset - MAX(since_boot - now, 0);
    struct window life = {(int64_t)sample->task.started + to_its_clock - FILE_TIME_SLACK, now + process->clock_offset};
    return jitdump_moment(&process->dump, process->files[JITDUMP].fd, (int64_t)sample->time + to_its_clock, life);
}

/* The perf map goes first: V8 writes that at once, and its jitdump file 2 MB at a time. */
void jit_names_apply(struct jit_names *names, const struct sample_record *sample, u64 *frames,
                     struct string_pool *texts)
{
    uint32_t place = sample->depth ? id_map_get(&names->place_of_key, process_key(&sample->task)) : 0;
    const struct jit_process *process = place ? &names->processes.at[place - 1] : NULL;
    struct jitdump_moment moment = moment_in_dump(process, sample);
    for (u32 i = 0; i < sample->depth; i++) {
        if (frame_origin(frames[i]) != FRAME_JIT)
            continue;
        u64 address = jit_frame_value(frames[i]);
        bool is_named =
            process && (name_by_perf_map(process, sample, address, &names->name) ||
                        jitdump_name(&process->dump, process->files[JITDUMP].fd, address, moment, &names->name));
        frames[i] = jit_frame(is_named ? string_pool_intern(texts, buffer_text(&names->name)) : 0);
    }
}

static bool is_held_too_long(const struct opened_file *file, int64_t idle)
{
    return file->fd >= 0 && idle > file_hold_time(file->is_permanent);
}

void jit_names_sweep(struct jit_names *names)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    uint32_t kept = 0;
    id_map_clear(&names->place_of_key);
    vector_each (process, &names->processes) {
        int64_t idle = now - process->last_seen;
        if (idle > PROCESS_IDLE_MAX || is_held_too_long(&process->files[PERF_MAP], idle) ||
            is_held_too_long(&process->files[JITDUMP], idle))
            unwatch(names, process);
        if (idle > PROCESS_IDLE_MAX) {
            forget(process);
            continue;
        }
        names->processes.at[kept++] = *process;
        id_map_set(&names->place_of_key, process->key, kept);
    }
    names->processes.count = kept;
    helper_stop_if_idle(&names->opener);
}
