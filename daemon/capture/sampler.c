#include "daemon/capture/sampler.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>

#include "bpf/core/abi_events.h"
#include "common/budget.h"
#include "common/clock.h"
#include "daemon/binary/unwind/native.h"
#include "daemon/capture/requirements.h"
#include "daemon/capture/sampler_private.h"
#include "daemon/capture/sampler_ring.h"

#define LATE_BUDGET_MAX MILLISECOND

enum {
    RING_MIN = 1 << 20,
    RING_MAX = 64 << 20,
    RING_BYTES_PER_HZ = 2560, /* seconds of ordinary samples, or a moment of those that carry their stack's bytes */
    HASH_BUCKET_SIZE = 16,
    PROCESSES_PER_STEP = 512,
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FPROF_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

struct error *sampler_new(struct sampler **out)
{
    scoped(sampler) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    libbpf_set_print(print_if_debugging);
    /* Otherwise libbpf seeks the types that an older kernel lacks in its modules, which takes CAP_SYS_ADMIN. */
    LIBBPF_OPTS(bpf_object_open_opts, only_kernel, .btf_custom_path = KERNEL_TYPES);
    struct programs *bpf = sampler->probes.bpf = sampler->bpf = programs__open_opts(&only_kernel);
    sampler->cpus = libbpf_num_possible_cpus();
    if (!bpf || sampler->cpus < 1 || getrandom(&bpf->rodata->settings.seed, sizeof(u64), GRND_INSECURE) < 0)
        return error_errno("cannot prepare the BPF program");
    struct bpf_program *program;
    bpf_object__for_each_program(program, bpf->obj)
    {
        bpf_program__set_autoload(program, program == bpf->progs.probe || program == bpf->progs.on_perf_map_opened ||
                                               program == bpf->progs.name_kernel_code);
    }
    *out = take(&sampler);
    return NULL;
}

struct probes *sampler_probes(struct sampler *sampler)
{
    return &sampler->probes;
}

static u32 ring_size(int64_t timer_period, const struct kind_needs *needs)
{
    int64_t wanted = sysconf(_SC_NPROCESSORS_ONLN) * (SECOND / timer_period) * RING_BYTES_PER_HZ;
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        wanted = MAX(wanted, needs[kind].ring_size);
    u32 size = RING_MIN;
    while (size < RING_MAX && size <= budget_share(SHARE_RING) / 2 && size < wanted)
        size *= 2;
    return size;
}

static u32 count_shared_scratch(u32 cpus, const struct kind_needs *needs)
{
    u32 spare = 0;
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        spare = MAX(spare, needs[kind].spare_scratch);
    return spare ? cpus + spare : EVENT_SCRATCH_AREAS;
}

/* A way round a verifier that refuses one runtime's code, and a quicker start for tests. */
static u32 runtimes_left_out(void)
{
    const char *wanted = getenv("FPROF_RUNTIMES");
    u32 left_out = 0;
#define LEAVE_OUT_UNLESS_WANTED(NAME, name) left_out |= wanted && !strstr(wanted, #name) ? 1U << RUNTIME_##NAME : 0;
    FOR_EACH_RUNTIME(LEAVE_OUT_UNLESS_WANTED)
    return left_out;
}

static struct error *configure(struct sampler *sampler, const struct sampler_scope *scope, int64_t timer_period,
                               const struct kind_needs *needs)
{
    struct programs *bpf = sampler->bpf;
    u32 size = ring_size(timer_period, needs), cpus = (u32)sampler->cpus, shared = count_shared_scratch(cpus, needs);
    struct settings *settings = &bpf->rodata->settings;
    *settings = (struct settings){
        .seed = settings->seed,
        .wake_at = size / 4,
        .address_mask = code_address_mask(),
        .family = scope->family,
        .family_pid = scope->family_pid,
        .daemon_pid = (u32)getpid(),
        .first_shared_scratch = cpus + 1,
        .shared_scratch_count = shared,
        .late_budget = (u64)MIN(timer_period / 2, LATE_BUDGET_MAX),
    };
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        settings->periods[kind] = (u64)needs[kind].period;
    bpf->rodata->runtimes_left_out = runtimes_left_out();
    bpf->rodata->page_shift = (u32)__builtin_ctz((unsigned)getpagesize());
    bpf_map__set_max_entries(bpf->maps.ring, size);
    bpf_map__set_max_entries(bpf->maps.scratch_areas, cpus + 1 + shared);
    probes_use(&sampler->probes, "on_fork");
    probes_use(&sampler->probes, "on_exec");
    probes_use(&sampler->probes, "on_exit");
    if (scope->family == FAMILY_ANY)
        probes_use(&sampler->probes, "on_populated");
    sampler->keeps_arguments = scope->keeps_arguments;
    memcpy(sampler->events, scope->events, sizeof(sampler->events));
    /* A recorded command has yet to start. */
    if (scope->family != FAMILY_CHILDREN && !scope->only_looks)
        probes_use_iterator(&sampler->probes,
                            (struct iterator_use){"list_process", PROCESSES_PER_STEP, .lists_processes = true});
    if (!scope->only_looks)
        probes_use_iterator(&sampler->probes, (struct iterator_use){"read_metrics", PROCESSES_PER_STEP,
                                                                    .runs_at_the_start = true, .reads_metrics = true});
    return cgroups_choose(&scope->cgroups, settings);
}

static struct error *load(struct sampler *sampler)
{
    if (sampler->probes.missing_name)
        return error_new("the BPF programs have nothing called %s", sampler->probes.missing_name);
    if (!programs__load(sampler->bpf))
        return NULL;
    int cause = errno;
    TRY(check_kernel_features());
    return error_new("the kernel refuses the BPF program (%s); %s", strerror(cause),
                     cause == EPERM ? "run it as the host's root, outside any user namespace"
                                    : "unless it is in lockdown, set FPROF_DEBUG_BPF=1 to see why");
}

static void release_whole_pages(const void *bytes, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize(), start = roundup((uintptr_t)bytes, page);
    uintptr_t end = ((uintptr_t)bytes + size) / page * page;
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

/* The kernel now has its own copy. libbpf never reads these 3 MB again, but frees them only with the maps. */
static void release_loaded_code(const struct programs *bpf)
{
    release_whole_pages(bpf->skeleton->data, bpf->skeleton->data_sz);
    struct bpf_program *program;
    bpf_object__for_each_program(program, bpf->obj)
    {
        release_whole_pages(bpf_program__insns(program), bpf_program__insn_cnt(program) * sizeof(struct bpf_insn));
    }
}

static struct error *run_probe(struct sampler *sampler)
{
    u64 arguments[] = {(u64)sampler->cpus, (uintptr_t)run_probe, (uintptr_t)__builtin_frame_address(0)};
    if (run_program(sampler->bpf->progs.probe, arguments, COUNT_OF(arguments)))
        return error_errno("cannot run the BPF program's self-test");
    if (getenv("FPROF_NO_MAPPING_WALK"))
        sampler->bpf->bss->probed.can_walk_mappings = false;
    return NULL;
}

/* Without the entries of hash maps, which come and go. */
static size_t fixed_memory(const struct sampler *sampler)
{
    size_t bytes = 0;
    struct bpf_map *map;
    bpf_object__for_each_map(map, sampler->bpf->obj)
    {
        size_t each = bpf_map__type(map) == BPF_MAP_TYPE_HASH ? HASH_BUCKET_SIZE : bpf_map__value_size(map);
        bytes += bpf_map__max_entries(map) * (each ? each : 1);
    }
    return bytes;
}

struct error *sampler_load(struct sampler *sampler, const struct sampler_scope *scope, int64_t timer_period,
                           const struct kind_needs needs[KIND_ID_COUNT])
{
    TRY(configure(sampler, scope, timer_period, needs));
    TRY(load(sampler));
    release_loaded_code(sampler->bpf);
    TRY(run_probe(sampler));
    TRY(sampler_map_ring(sampler));
    size_t fixed = fixed_memory(sampler);
    if (fixed > budget_share(SHARE_ALL) / 4 * 3)
        return error_new("the BPF maps for %d CPUs take %zuM; raise max-memory to twice that", sampler->cpus,
                         fixed >> 20);
    budget_charge((ptrdiff_t)fixed);
    return NULL;
}

int64_t sampler_kind_period(const struct sampler *sampler, enum kind_id kind)
{
    return (int64_t)sampler->bpf->rodata->settings.periods[kind];
}

const char *sampler_event_name(const struct sampler *sampler, enum kind_id kind)
{
    return sampler->events[kind - KIND_ID_FIRST_EVENT].name;
}

void sampler_close(struct sampler *sampler)
{
    probes_cleanup(&sampler->probes);
    ring_buffer__free(sampler->ring);
    programs__destroy(sampler->bpf);
    free(sampler);
}

struct error *sampler_start(struct sampler *sampler, int64_t *started)
{
    TRY(probes_attach_picked(&sampler->probes));
    *started = clock_now(CLOCK_REALTIME);
    sampler->bpf->bss->probes_are_on = true;
    struct iteration iteration = {.time = AS_SAMPLING_STARTS};
    while (sampler_step_iterators(sampler, &iteration))
        ;
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    sampler->bpf->bss->probes_are_on = false;
}

int sampler_timer_program(const struct sampler *sampler)
{
    return sampler->probes.on_timers ? bpf_program__fd(sampler->probes.on_timers) : -1;
}

bool sampler_follows_family(const struct sampler *sampler)
{
    return sampler->bpf->rodata->settings.family != FAMILY_ANY;
}

bool sampler_is_in_pid_namespace(const struct sampler *sampler)
{
    return sampler->bpf->bss->probed.pid_level;
}

bool sampler_can_walk_mappings(const struct sampler *sampler)
{
    return sampler->bpf->bss->probed.can_walk_mappings;
}
