#include "daemon/capture/process_probes.h"

#include <dirent.h>
#include <pthread.h>

#include "common/clock.h"
#include "common/string_pool.h"
#include "daemon/capture/sampler_private.h"

#define WATCH_INTERVAL (5 * MILLISECOND)

struct links {
    VECTOR_FIELDS(struct bpf_link *);
};

struct process_probes {
    struct probes *probes;
    u32 pid, thread;
    enum kind_id loss_kind;
    VECTOR(int) files;
    struct string_pool paths;
    VECTOR(struct uprobe) wanted;
    struct links links;
    pthread_t watcher;
    atomic_bool is_watching;
    _Atomic u64 moves;
};

/* A main thread that has exited is still listed, but has no program. */
static bool is_living(u32 pid, u32 thread)
{
    scoped(memory) char *path = xasprintf("/proc/%u/task/%u/exe", pid, thread);
    return readlink(path, (char[1]){0}, 1) > 0;
}

u32 process_living_thread(u32 pid)
{
    scoped(memory) char *path = xasprintf("/proc/%u/task", pid);
    DIR *threads = opendir(path);
    u32 found = 0;
    for (struct dirent *entry; threads && !found && (entry = readdir(threads));) {
        u32 thread = (u32)strtoul(entry->d_name, NULL, 10);
        found = thread && is_living(pid, thread) ? thread : 0;
    }
    if (threads)
        closedir(threads);
    return found;
}

struct process_probes *process_probes_new(struct probes *probes, u32 pid, enum kind_id loss_kind)
{
    probes->process = xcalloc(1, sizeof(*probes->process));
    probes->process->probes = probes;
    probes->process->pid = pid;
    probes->process->loss_kind = loss_kind;
    return probes->process;
}

const char *process_probes_keep_file(struct process_probes *process, int fd)
{
    vector_push(&process->files, fd);
    scoped(memory) char *path = xasprintf("/proc/self/fd/%d", fd);
    return string_pool_keep(&process->paths, path);
}

void process_probes_add(struct process_probes *process, struct uprobe uprobe)
{
    vector_each (other, &process->wanted)
        if (other->path == uprobe.path && other->offset == uprobe.offset && !strcmp(other->program, uprobe.program))
            return;
    vector_push(&process->wanted, uprobe);
}

static void *destroy_link(void *link)
{
    bpf_link__destroy(link);
    return NULL;
}

/* The kernel waits for several grace periods to remove each, so they wait side by side. */
static void links_cleanup(struct links *links)
{
    scoped(vector) VECTOR(pthread_t) threads = {0};
    vector_each (link, links) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, destroy_link, *link))
            destroy_link(*link);
        else
            vector_push(&threads, thread);
    }
    vector_each (thread, &threads)
        pthread_join(*thread, NULL);
    vector_free(links);
}

/* The old probes go last, as that is slow. */
static bool attach_to(struct process_probes *process, u32 thread, u64 move)
{
    scoped(links) struct links old = process->links;
    process->links = (struct links){0};
    process->thread = thread;
    for (size_t i = process->wanted.count; i--;) {
        struct uprobe uprobe = process->wanted.at[i];
        uprobe.pid = (int)thread;
        uprobe.cookie |= move << 32;
        struct bpf_link *link = probes_link_uprobe(process->probes, uprobe);
        if (!link)
            return false;
        vector_push(&process->links, link);
    }
    return true;
}

static void *watch(void *context)
{
    struct process_probes *process = context;
    pthread_setname_np(pthread_self(), "fprofd-probes");
    for (struct timespec pause = timespec_from_ns(WATCH_INTERVAL); process->is_watching; nanosleep(&pause, NULL)) {
        if (is_living(process->pid, process->thread))
            continue;
        u32 thread = process_living_thread(process->pid);
        if (!thread)
            break;
        if (!attach_to(process, thread, ++process->moves) && is_living(process->pid, thread))
            log_line("the probes in PID %u ended with a thread, and cannot be put back", process->pid);
    }
    return NULL;
}

struct error *process_probes_start(struct process_probes *process)
{
    u32 thread = process_living_thread(process->pid);
    if (!thread)
        return error_new("PID %u has exited", process->pid);
    if (!attach_to(process, thread, 0) && is_living(process->pid, thread))
        return error_errno("cannot put a probe in PID %u", process->pid);
    process->is_watching = true;
    if (!(errno = pthread_create(&process->watcher, NULL, watch, process)))
        return NULL;
    process->is_watching = false;
    return error_errno("cannot start a thread");
}

void process_probes_add_losses(const struct process_probes *process, struct counters *totals)
{
    u64 moves = process->moves;
    totals->taken += moves;
    totals->lost[process->loss_kind][LOST_PROBES_MOVED] += moves;
}

void process_probes_free(struct process_probes *process)
{
    if (atomic_exchange(&process->is_watching, false))
        pthread_join(process->watcher, NULL);
    links_cleanup(&process->links);
    vector_each (file, &process->files)
        fd_cleanup(file);
    vector_free(&process->files);
    vector_free(&process->wanted);
    string_pool_cleanup(&process->paths);
    free(process);
}
