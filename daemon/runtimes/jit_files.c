#include "daemon/runtimes/jit_files.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/capture/binaries.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/sampler_runtimes.h"

#define RETRY_INTERVAL SECOND
/* A search for a jitdump file reads all the mappings, and a JIT makes the file as it starts. */
#define DUMP_RETRY_INTERVAL_MAX MINUTE
#define PROCESS_IDLE_MAX (2 * MINUTE)

enum {
    OPEN_MAPS_MAX = 256
};

static const struct {
    const char *name;
    off_t size_max;
} formats[JIT_FORMATS] = {{"perf map", PERF_MAP_SIZE_MAX}, {"jitdump file", JITDUMP_SIZE_MAX}};

const char *jit_format_name(enum jit_format format)
{
    return formats[format].name;
}

void jit_process_report_size(struct jit_process *process, enum jit_format format)
{
    if (!process->was_too_large)
        log_line("the %s of PID %u is too large to be read whole, so some of its generated code may have no name",
                 formats[format].name, process->task.pid);
    process->was_too_large = true;
}

static void unwatch(struct jit_files *files, struct jit_process *process)
{
    if (process->is_watched)
        sampler_unwatch_perf_map(files->sampler, process->key);
    process->is_watched = false;
    for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
        files->open_count -= process->files[format].fd >= 0;
        fd_cleanup(&process->files[format].fd);
    }
}

void jit_files_cleanup(struct jit_files *files)
{
    vector_each (process, &files->processes)
        unwatch(files, process);
    helper_stop(&files->opener);
    vector_free(&files->processes);
    id_map_free(&files->place_of_key);
}

/* /tmp is anyone's, and keeps the maps of earlier holders of a PID. */
static bool may_be_read(struct jit_process *process, enum jit_format format)
{
    int64_t started = kernel_boot_time() + (int64_t)process->task.started;
    struct stat file;
    if (fstat(process->files[format].fd, &file) || timespec_to_ns(file.st_mtim) < started - FILE_TIME_SLACK)
        return false;
    if (file.st_size > formats[format].size_max)
        jit_process_report_size(process, format);
    return file.st_size <= formats[format].size_max;
}

static struct opened_file open_in_tmp(struct jit_files *files, const struct sample_record *sample, const char *path)
{
    const struct task_identity *task = &sample->task;
    struct opened_file file = opener_open_own(&files->opener, task->tid, task->uid, path);
    if (file.fd < 0 && sample->own_pid == task->pid) /* it may have exited */
        file = opener_open_own(&files->opener, 0, task->uid, path);
    return file;
}

static struct opened_file open_perf_map(struct jit_files *files, const struct sample_record *sample)
{
    scoped(memory) char *path = xasprintf("/tmp/perf-%u.map", sample->own_pid);
    return open_in_tmp(files, sample, path);
}

/* A JIT maps the file to say where it is. .NET may not, and has it in /tmp. */
static struct opened_file open_dump(struct jit_files *files, const struct sample_record *sample)
{
    scoped(memory) char *path = xasprintf("/tmp/jit-%u.dump", sample->own_pid);
    struct opened_file file = opener_open_marked(&files->opener, sample->task.tid, sample->task.uid, basename(path));
    if (file.fd < 0)
        file = open_in_tmp(files, sample, path);
    if (file.copied) /* it would not show the records that replace these */
        fd_cleanup(&file.fd);
    return file;
}

/* True if it is open now, and was not before. */
static bool try_to_open(struct jit_files *files, struct jit_process *process, enum jit_format format,
                        const struct sample_record *sample)
{
    struct opened_file *file = &process->files[format];
    int64_t pause = format == JITDUMP ? process->dump_pause : RETRY_INTERVAL;
    if (file->fd >= 0 || files->open_count >= OPEN_MAPS_MAX ||
        (process->is_watched && process->last_seen - process->last_tried[format] < pause))
        return false;
    *file = format == JITDUMP ? open_dump(files, sample) : open_perf_map(files, sample);
    process->last_tried[format] = clock_now(CLOCK_MONOTONIC);
    if (format == JITDUMP && file->fd >= 0)
        process->clock_offset = clock_offsets_of(sample->task.pid).monotonic;
    if (format == JITDUMP)
        process->dump_pause = MIN(MAX(2 * pause, RETRY_INTERVAL), DUMP_RETRY_INTERVAL_MAX);
    if (file->fd >= 0 && !may_be_read(process, format))
        fd_cleanup(&file->fd);
    files->open_count += file->fd >= 0;
    return file->fd >= 0;
}

struct jit_process *jit_files_process(struct jit_files *files, const struct sample_record *sample)
{
    u64 key = process_key(&sample->task);
    uint32_t place = id_map_intern(&files->place_of_key, key, (uint32_t)files->processes.count + 1);
    if (place > files->processes.count)
        vector_push(&files->processes, {.key = key, .task = sample->task, .files = {{.fd = -1}, {.fd = -1}}});
    return &files->processes.at[place - 1];
}

void jit_files_notice(struct jit_files *files, const struct sample_record *sample)
{
    struct jit_process *process = jit_files_process(files, sample);
    process->last_seen = clock_now(CLOCK_MONOTONIC);
    bool has_new_map = try_to_open(files, process, PERF_MAP, sample);
    if (try_to_open(files, process, JITDUMP, sample) || has_new_map || !process->is_watched)
        sampler_watch_perf_map(files->sampler, process->key, process->files[PERF_MAP].fd,
                               process->files[JITDUMP].fd >= 0);
    process->is_watched = true;
    if (has_new_map) {
        process->size_before_open = process->map_read_size;
        process->size_at_open = (uint32_t)lseek(process->files[PERF_MAP].fd, 0, SEEK_END);
    }
}

static bool is_held_too_long(const struct opened_file *file, int64_t idle)
{
    return file->fd >= 0 && idle > file_hold_time(file->is_permanent);
}

void jit_files_sweep(struct jit_files *files)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    uint32_t kept = 0;
    id_map_clear(&files->place_of_key);
    vector_each (process, &files->processes) {
        int64_t idle = now - process->last_seen;
        if (idle > PROCESS_IDLE_MAX || is_held_too_long(&process->files[PERF_MAP], idle) ||
            is_held_too_long(&process->files[JITDUMP], idle))
            unwatch(files, process);
        if (idle > PROCESS_IDLE_MAX)
            continue;
        files->processes.at[kept++] = *process;
        id_map_set(&files->place_of_key, process->key, kept);
    }
    files->processes.count = kept;
    helper_stop_if_idle(&files->opener);
}
