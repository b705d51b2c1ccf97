/* Allocations on the heap of one program. free.c pairs each with its free. */
#include "bpf/kinds/alloc.h"

#include "common/budget.h"
#include "common/process.h"
#include "common/programs.h"
#include "common/text.h"
#include "daemon/capture/records.h"
#include "daemon/capture/requirements.h"
#include "daemon/helpers/calls/opener.h"
#include "daemon/helpers/calls/worker.h"
#include "daemon/helpers/heap/flow.h"
#include "daemon/kinds/free.h"
#include "daemon/kinds/source.h"
#include "schema/format/heap_files.h"

enum {
    SAMPLED_ALLOCATIONS_MAX = 1 << 18,
    EXACT_RING_SIZE = 64 << 20,
    SPARE_SCRATCH = 32 /* A uprobe can be preempted, so many threads may be in one at once. */
};

static struct error *check_scope(const struct sampler_scope *scope)
{
    if (scope->family == FAMILY_ANY)
        return error_new("allocations are followed in one program at a time; use `fprofctl record --kind alloc`");
    return NULL;
}

/* `fprofctl record` preloads the library into the programs that it starts. */
static bool is_preloaded(const struct sampler_scope *scope)
{
    return scope->family == FAMILY_CHILDREN;
}

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope,
                                 int64_t timer_period __attribute__((unused)))
{
    if (is_preloaded(scope)) {
        probes_load(probes, "on_hand_over");
    } else {
        probes_load(probes, "on_allocator_call");
        probes_load(probes, "on_allocator_return");
        probes_set(probes, "takes_every_allocation", scope->is_exact);
        probes_size_map(probes, "sampled_allocations", SAMPLED_ALLOCATIONS_MAX);
    }
    return scope->is_exact ? (struct kind_needs){0, EXACT_RING_SIZE, SPARE_SCRATCH}
                           : (struct kind_needs){HEAP_PERIOD, BURSTY_RING_SIZE, SPARE_SCRATCH};
}

static struct error *probe_library(struct probes *probes, const struct sampler_scope *scope)
{
    scoped(memory) char *path = NULL;
    TRY(program_find(HEAP_LIBRARY, &path));
    if (!probes_attach_uprobe(probes, (struct uprobe){"on_hand_over", -1, path, .function = HAND_OVER}))
        return error_errno("cannot put a probe in %s, which takes root and CONFIG_UPROBES", path);
    scoped(memory) char *flow_path = xasprintf("%s" HEAP_FLOW_SUFFIX, scope->database);
    return scope->is_exact ? probes_pace_programs(probes, flow_path) : NULL;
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

static struct error *probe_allocator(struct probes *probes, u32 pid)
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
        struct uprobe at_return = {"on_allocator_return", (int)pid, path, .offset = offset, .is_at_return = true};
        struct uprobe at_call = {"on_allocator_call", (int)pid, path, .offset = offset, .cookie = calls[i].form};
        bool is_probed = (calls[i].form == CALL_FREE || probes_attach_uprobe(probes, at_return)) &&
                         probes_attach_uprobe(probes, at_call);
        if (!is_probed)
            return error_errno("cannot put a probe on %s in PID %u", calls[i].name, pid);
    }
    return NULL;
}

static struct error *attach(struct probes *probes, const struct sampler_scope *scope,
                            struct helper *event_source __attribute__((unused)))
{
    return is_preloaded(scope) ? probe_library(probes, scope) : probe_allocator(probes, scope->family_pid);
}

/* Those up to the last one in the preloaded library, which is where the stack starts. */
static u32 count_own_frames(struct sampler *sampler __attribute__((unused)), const struct sample_record *record)
{
    if (record->variant != SEEN_IN_LIBRARY)
        return 0;
    const u64 *frames = sample_frames(record);
    u32 count = 0;
    for (u32 i = 0; i + 1 < record->depth && i < OWN_FRAMES_MAX; i++)
        count = frame_owner(frames[i]) == frame_owner(frames[0]) ? i + 1 : count;
    return count;
}

static void add(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    /* One whose free could not be stored would seem to be live for ever. */
    if (expect_free(out, record, sample))
        out->add(out, sample);
    else
        out->lose(out, sample, LOST_HEAP_MAP_FULL);
}

const struct source alloc_source = {
    .check_scope = check_scope,
    .prepare = prepare,
    .attach = attach,
    .count_own_frames = count_own_frames,
    .add = add,
};
