#include "daemon/runtimes/jit_names.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "common/budget.h"
#include "common/clock.h"
#include "daemon/process/binaries.h"
#include "daemon/runtimes/perf_map.h"

#define RETRY_INTERVAL SECOND
#define PROCESS_IDLE_MAX (2 * MINUTE)
/* File times are coarse. */
#define FILE_TIME_SLACK (20 * MILLISECOND)

enum {
    ENTRY_MEMORY = 32, /* with its part of the index */
    OPEN_MAPS_MAX = 256
};

struct jit_process {
    u64 key;
    struct opened_file file;
    struct perf_map map;
    uint32_t size_before_open, size_at_open; /* between which it was for a sample that does not know */
    bool is_watched;                         /* the BPF program has an entry for it */
    bool has_samples;                        /* that wait for their names */
    int64_t last_seen, last_tried;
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

static void unwatch(struct jit_names *names, struct jit_process *process)
{
    if (process->is_watched)
        sampler_unwatch_perf_map(names->sampler, process->key);
    process->is_watched = false;
    names->open_count -= process->file.fd >= 0;
    fd_cleanup(&process->file.fd);
}

void jit_names_free(struct jit_names *names)
{
    vector_each (process, &names->processes) {
        unwatch(names, process);
        perf_map_cleanup(&process->map);
    }
    helper_stop(&names->opener);
    vector_free(&names->processes);
    id_map_free(&names->place_of_key);
    vector_free(&names->name);
    free(names);
}

/* /tmp is anyone's, and keeps the maps of earlier holders of a PID. */
static bool is_its_own(int fd, const struct task_identity *task)
{
    int64_t started = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) + (int64_t)task->started;
    struct stat file;
    return !fstat(fd, &file) && file.st_size <= PERF_MAP_SIZE_MAX &&
           timespec_to_ns(file.st_mtim) >= started - FILE_TIME_SLACK;
}

static void open_map(struct jit_names *names, struct jit_process *process, const struct sample_record *sample)
{
    const struct task_identity *task = &sample->task;
    scoped(memory) char *path = xasprintf("/tmp/perf-%u.map", sample->own_pid);
    process->file = opener_open_own(&names->opener, task->tid, task->uid, path);
    if (process->file.fd < 0 && sample->own_pid == task->pid) /* it may have exited */
        process->file = opener_open_own(&names->opener, 0, task->uid, path);
    if (process->file.fd >= 0 && !is_its_own(process->file.fd, task))
        fd_cleanup(&process->file.fd);
    names->open_count += process->file.fd >= 0;
    process->size_before_open = process->map.read_size;
}

void jit_names_notice(struct jit_names *names, const struct sample_record *sample)
{
    u64 key = process_key(&sample->task);
    uint32_t place = id_map_intern(&names->place_of_key, key, (uint32_t)names->processes.count + 1);
    if (place > names->processes.count)
        vector_push(&names->processes, {.key = key, .file.fd = -1});
    struct jit_process *process = &names->processes.at[place - 1];
    int64_t now = process->last_seen = clock_now(CLOCK_MONOTONIC);
    process->has_samples = true;
    if (process->file.fd >= 0 || (process->is_watched && now - process->last_tried < RETRY_INTERVAL))
        return;
    process->last_tried = now;
    if (names->open_count < OPEN_MAPS_MAX)
        open_map(names, process, sample);
    if (process->file.fd >= 0 || !process->is_watched)
        sampler_watch_perf_map(names->sampler, key, process->file.fd);
    process->is_watched = true;
    process->size_at_open = (uint32_t)lseek(process->file.fd, 0, SEEK_END);
}

static size_t room_for(const struct jit_names *names, const struct jit_process *wanting)
{
    size_t room = budget_share(SHARE_PERF_MAPS) / ENTRY_MEMORY;
    vector_each (process, &names->processes)
        room -= process == wanting ? 0 : MIN(process->map.entries.count, room);
    return room;
}

/* An idle process's index goes first, because it can be read again when the process next runs. */
static void make_room(struct jit_names *names, struct jit_process *wanting)
{
    struct jit_process *idlest = NULL, *largest = wanting;
    vector_each (process, &names->processes) {
        if (!process->has_samples && process->map.entries.count && (!idlest || process->last_seen < idlest->last_seen))
            idlest = process;
        if (process->map.entries.count > largest->map.entries.count)
            largest = process;
    }
    if (idlest)
        perf_map_cleanup(&idlest->map);
    else
        perf_map_forget_older_half(&largest->map);
}

void jit_names_refresh(struct jit_names *names)
{
    vector_each (process, &names->processes)
        while (process->has_samples && process->file.fd >= 0 &&
               !perf_map_refresh(&process->map, process->file.fd, room_for(names, process)))
            make_room(names, process);
    vector_each (process, &names->processes)
        process->has_samples = false;
}

void jit_names_apply(struct jit_names *names, const struct sample_record *sample, u64 *frames,
                     struct string_pool *texts)
{
    uint32_t place = id_map_get(&names->place_of_key, process_key(&sample->task));
    const struct jit_process *process = place ? &names->processes.at[place - 1] : NULL;
    bool knows_size = sample->map_size != MAP_SIZE_UNKNOWN;
    for (u32 i = 0; i < sample->depth; i++) {
        if (frame_origin(frames[i]) != FRAME_JIT)
            continue;
        bool is_named = process && process->file.fd >= 0 &&
                        perf_map_name(&process->map, process->file.fd, jit_frame_value(frames[i]),
                                      knows_size ? sample->map_size : process->size_before_open,
                                      knows_size ? sample->map_size : process->size_at_open, &names->name);
        frames[i] = jit_frame(is_named ? string_pool_intern(texts, buffer_text(&names->name)) : 0);
    }
}

void jit_names_sweep(struct jit_names *names)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    uint32_t kept = 0;
    id_map_clear(&names->place_of_key);
    vector_each (process, &names->processes) {
        int64_t idle = now - process->last_seen;
        if (idle > PROCESS_IDLE_MAX || (process->file.fd >= 0 && idle > file_hold_time(process->file.is_permanent)))
            unwatch(names, process);
        if (idle > PROCESS_IDLE_MAX) {
            perf_map_cleanup(&process->map);
            continue;
        }
        names->processes.at[kept++] = *process;
        id_map_set(&names->place_of_key, process->key, kept);
    }
    names->processes.count = kept;
    helper_stop_if_idle(&names->opener);
}
