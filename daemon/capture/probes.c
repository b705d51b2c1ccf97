#include "daemon/capture/probes.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/budget.h"
#include "common/process.h"
#include "common/programs.h"
#include "common/text.h"
#include "daemon/capture/requirements.h"
#include "daemon/helpers/calls/opener.h"
#include "daemon/helpers/calls/worker.h"
#include "sampler.skel.h"
#include "schema/format/heap_files.h"

#define KPROBE_TYPE "/sys/bus/event_source/devices/kprobe/type"

static bool has_schedule_return_tracepoint(void)
{
    struct btf *types = btf__parse_raw(KERNEL_TYPES);
    bool has = types && btf__find_by_name(types, "btf_trace_sched_exit_tp") > 0;
    btf__free(types);
    return has;
}

void probes_choose(struct programs *bpf, const struct sampler_scope *scope)
{
    bool waits = scope_has_kind(scope, KIND_ID_OFFCPU), ends_waits = waits && !scope->only_looks;
    bool has_tracepoint = ends_waits && has_schedule_return_tracepoint();
    bool heap = scope_has_kind(scope, KIND_ID_ALLOC), is_preloaded = scope->family == FAMILY_CHILDREN;
    bpf_program__set_autoload(bpf->progs.on_timer, scope_has_kind(scope, KIND_ID_CPU));
    bpf_program__set_autoload(bpf->progs.on_fork, scope->family == FAMILY_OF || ends_waits);
    bpf_program__set_autoload(bpf->progs.on_switch, ends_waits);
    bpf_program__set_autoload(bpf->progs.on_schedule_return, has_tracepoint);
    bpf_program__set_autoload(bpf->progs.on_switch_finished, ends_waits && !has_tracepoint);
    bpf_program__set_autoload(bpf->progs.visit_waiting_task, waits);
    bpf_program__set_autoload(bpf->progs.on_residence_change, scope_has_kind(scope, KIND_ID_FAULTS));
    bpf_program__set_autoload(bpf->progs.on_hand_over, heap && is_preloaded);
    bpf_program__set_autoload(bpf->progs.on_allocator_call, heap && !is_preloaded);
    bpf_program__set_autoload(bpf->progs.on_allocator_return, heap && !is_preloaded);
    if (!bpf_program__autoload(bpf->progs.on_allocator_call))
        bpf_map__set_max_entries(bpf->maps.sampled_allocations, 1);
}

static bool keep_link(struct probes *probes, struct bpf_link *link)
{
    if (link)
        vector_push(&probes->links, link);
    return link;
}

/* Given a function's name in place of its offset, libbpf would parse the file in this process. */
static bool probe_function(struct probes *probes, const struct bpf_program *program, int pid, const char *path,
                           uint64_t offset, u64 form, bool is_at_return)
{
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = form, .retprobe = is_at_return);
    return keep_link(probes, bpf_program__attach_uprobe_opts(program, pid, path, offset, &options));
}

static struct error *share_flow(struct probes *probes, const char *path)
{
    scoped(fd) int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *shared = fd < 0 || posix_fallocate(fd, 0, sizeof(*probes->flow))
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(*probes->flow), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return error_errno("cannot make %s", path);
    probes->flow = shared;
    return NULL;
}

static struct error *probe_library(struct probes *probes, struct programs *bpf, const struct sampler_scope *scope)
{
    scoped(memory) char *path = NULL;
    TRY(program_find(HEAP_LIBRARY, &path));
    LIBBPF_OPTS(bpf_uprobe_opts, by_name, .func_name = HAND_OVER); /* the library is fprof's own */
    if (!keep_link(probes, bpf_program__attach_uprobe_opts(bpf->progs.on_hand_over, -1, path, 0, &by_name)))
        return error_errno("cannot put a probe in %s, which takes root and CONFIG_UPROBES", path);
    return scope->is_exact ? share_flow(probes, scope->flow_path) : NULL;
}

/* A mapping of the file whose malloc the process calls: one that stands in for libc's, or else libc. Empty if none. */
static struct code_range find_allocator(u32 pid)
{
    static const char *const names[] = {"/libjemalloc", "/libtcmalloc", "/libmimalloc",
                                        "/libc.so",     "/libc-2",      "/ld-musl"};
    scoped(memory) char *maps_path = xasprintf("/proc/%u/maps", pid);
    scoped(file) FILE *maps = fopen(maps_path, "re");
    struct code_range found = {0};
    size_t best = COUNT_OF(names);
    scoped(maps_line) struct maps_line line = {0};
    while (maps && maps_line_read(&line, maps)) {
        const char *name = strrchr(line.path, '/');
        for (size_t i = 0; name && i < best; i++) {
            if (!text_starts_with(name, names[i]))
                continue;
            best = i;
            found = (struct code_range){.start = line.start, .end = line.end};
        }
    }
    return found;
}

static struct error *open_allocator(u32 pid, struct code_range mapping, int *fd)
{
    scoped(helper) struct helper opener = OPENER;
    struct opened_file file;
    TRY(opener_open_mapped(&opener, &(struct sighting){mapping, .users = {.pid = pid, .tid = pid}}, "", &file));
    *fd = file.fd;
    return file.fd < 0 ? error_new("cannot open the library that has malloc in PID %u", pid) : NULL;
}

static struct error *probe_allocator(struct probes *probes, struct programs *bpf, u32 pid)
{
    static const struct {
        const char *name;
        enum allocator_call form;
        bool is_required;
    } calls[] = {{"malloc", CALL_MALLOC, true},
                 {"free", CALL_FREE, true},
                 {"calloc", CALL_CALLOC, false},
                 {"realloc", CALL_REALLOC, false},
                 {"posix_memalign", CALL_POSIX_MEMALIGN, false},
                 {"aligned_alloc", CALL_MEMALIGN, false},
                 {"memalign", CALL_MEMALIGN, false},
                 {"valloc", CALL_MALLOC, false}};
    TRY(check_return_probes(pid));
    struct code_range mapping = find_allocator(pid);
    if (!mapping.end)
        return error_new("PID %u uses no shared library for malloc, so its heap cannot be followed; try --kind faults",
                         pid);
    scoped(fd) int fd = -1;
    TRY(open_allocator(pid, mapping, &fd));
    scoped(helper) struct helper worker = WORKER;
    worker.memory_max = budget_share(SHARE_TABLE_WORKER);
    scoped(memory) char *path = xasprintf("/proc/%u/map_files/%lx-%lx", pid, mapping.start, mapping.end);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        uint64_t offset = 0;
        TRY(error_wrap(worker_find_function(&worker, fd, calls[i].name, &offset), "cannot find %s in PID %u",
                       calls[i].name, pid));
        if (!offset && calls[i].is_required)
            return error_new("the allocator's library in PID %u has no function %s; try --kind faults", pid,
                             calls[i].name);
        if (!offset)
            continue;
        bool is_probed =
            (calls[i].form == CALL_FREE ||
             probe_function(probes, bpf->progs.on_allocator_return, (int)pid, path, offset, 0, true)) &&
            probe_function(probes, bpf->progs.on_allocator_call, (int)pid, path, offset, calls[i].form, false);
        if (!is_probed)
            return error_errno("cannot put a probe on %s in PID %u", calls[i].name, pid);
    }
    return NULL;
}

static struct error *probe_switches(struct probes *probes, struct programs *bpf, struct helper *source)
{
    scoped(file) FILE *file = fopen(KPROBE_TYPE, "re");
    char type[16];
    if (!file || !fgets(type, sizeof(type), file))
        return error_new("waits can be sampled only with CONFIG_KPROBES, or Linux 6.16 or later; leave out offcpu");
    TRY(timer_source_probe_switches(source, strtol(type, NULL, 10), &probes->switch_event));
    if (ioctl(probes->switch_event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(bpf->progs.on_switch_finished)) ||
        ioctl(probes->switch_event, PERF_EVENT_IOC_ENABLE, 0))
        return error_errno("cannot follow the scheduler");
    return NULL;
}

struct error *probes_attach(struct probes *probes, struct programs *bpf, const struct sampler_scope *scope,
                            struct helper *event_source)
{
    /* The end of a wait first: a start without one would last for ever. */
    if (bpf_program__autoload(bpf->progs.on_switch_finished))
        TRY(probe_switches(probes, bpf, event_source));
    struct bpf_program *tracepoints[] = {bpf->progs.on_fork, bpf->progs.on_schedule_return, bpf->progs.on_switch,
                                         bpf->progs.on_residence_change};
    for (size_t i = 0; i < COUNT_OF(tracepoints); i++)
        if (bpf_program__autoload(tracepoints[i]) && !keep_link(probes, bpf_program__attach(tracepoints[i])))
            return error_errno("cannot attach to %s", bpf_program__section_name(tracepoints[i]));
    if (scope_has_kind(scope, KIND_ID_OFFCPU) &&
        !(probes->visits = bpf_program__attach_iter(bpf->progs.visit_waiting_task, NULL)))
        return error_errno("cannot visit waiting threads");
    if (!scope_has_kind(scope, KIND_ID_ALLOC))
        return NULL;
    return scope->family == FAMILY_CHILDREN ? probe_library(probes, bpf, scope)
                                            : probe_allocator(probes, bpf, scope->family_pid);
}

void probes_cleanup(struct probes *probes)
{
    while (probes->links.count)
        bpf_link__destroy(probes->links.at[--probes->links.count]);
    vector_free(&probes->links);
    fd_cleanup(&probes->switch_event);
    bpf_link__destroy(probes->visits);
    if (!probes->flow)
        return;
    /* Programs that outlive the recording must not wait for it. */
    probes->flow->drained = INT64_MAX;
    munmap(probes->flow, sizeof(*probes->flow));
}
