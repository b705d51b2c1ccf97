#include "daemon/capture/sampler.h"

#include <sys/param.h>
#include <sys/random.h>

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
    RING_BYTES_PER_HZ = 2560,  /* seconds of ordinary samples, or a moment of those that carry their stack's bytes */
    BURSTY_RING_MIN = 8 << 20, /* the other kinds have no steady rate */
    HASH_BUCKET_SIZE = 16,
    SPARE_SCRATCH = 4,
    SPARE_HEAP_SCRATCH = 32,
    FAULT_BYTES_A_SECOND = 256 << 20, /* at which faults give as many samples as a timer */
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FPROF_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

static u32 ring_size(const struct sampler_scope *scope, int64_t period)
{
    int64_t wanted = sysconf(_SC_NPROCESSORS_ONLN) * (SECOND / period) * RING_BYTES_PER_HZ;
    if (scope->kinds != 1 << KIND_ID_CPU)
        wanted = scope->is_exact ? RING_MAX : MAX(wanted, BURSTY_RING_MIN);
    u32 size = RING_MIN;
    while (size < RING_MAX && size <= budget_share(SHARE_RING) / 2 && size < wanted)
        size *= 2;
    return size;
}

static struct error *load(struct sampler *sampler, const struct sampler_scope *scope, int64_t period)
{
    libbpf_set_print(print_if_debugging);
    /* Otherwise libbpf seeks the types that an older kernel lacks in its modules, which takes CAP_SYS_ADMIN. */
    LIBBPF_OPTS(bpf_object_open_opts, only_kernel, .btf_custom_path = KERNEL_TYPES);
    struct programs *bpf = sampler->bpf = programs__open_opts(&only_kernel);
    sampler->cpus = libbpf_num_possible_cpus();
    u64 seed = 0;
    if (!bpf || sampler->cpus < 1 || getrandom(&seed, sizeof(seed), GRND_INSECURE) < 0)
        return error_errno("cannot prepare the BPF program");
    u32 size = ring_size(scope, period), cpus = (u32)sampler->cpus;
    u32 shared = scope->kinds == 1 << KIND_ID_CPU
                     ? 0
                     : cpus + (scope_has_kind(scope, KIND_ID_ALLOC) ? SPARE_HEAP_SCRATCH : SPARE_SCRATCH);
    struct settings *settings = &bpf->rodata->settings;
    *settings = (struct settings){
        .seed = seed,
        .period = (u64)period,
        .wake_at = size / 4,
        .address_mask = code_address_mask(),
        .family = scope->family,
        .family_pid = scope->family_pid,
        .daemon_pid = (u32)getpid(),
        .first_shared_scratch = cpus + 1,
        .shared_scratch_count = shared,
        .is_exact = scope->is_exact,
        .samples_waits = scope_has_kind(scope, KIND_ID_OFFCPU),
        .only_looks = scope->only_looks,
        .fault_period = (u64)(FAULT_BYTES_A_SECOND * period / SECOND),
        .late_budget = (u64)MIN(period / 2, LATE_BUDGET_MAX),
    };
    TRY(cgroups_choose(&scope->cgroups, settings));
    bpf->rodata->page_shift = (u32)__builtin_ctz((unsigned)getpagesize());
    bpf_map__set_max_entries(bpf->maps.ring, size);
    bpf_map__set_max_entries(bpf->maps.scratch_areas, cpus + 1 + shared);
    probes_choose(bpf, scope);
    if (!programs__load(bpf))
        return NULL;
    int cause = errno;
    TRY(check_kernel_features());
    return error_new("the kernel refuses the BPF program (%s); %s", strerror(cause),
                     cause == EPERM ? "run it as the host's root, outside any user namespace"
                                    : "unless it is in lockdown, set FPROF_DEBUG_BPF=1 to see why");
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

struct error *sampler_open(const struct sampler_scope *scope, int64_t period, struct sampler **out)
{
    scoped(sampler) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    sampler->probes.switch_event = -1;
    TRY(load(sampler, scope, period));
    TRY(run_probe(sampler));
    TRY(sampler_map_ring(sampler));
    size_t fixed = fixed_memory(sampler);
    if (fixed > budget_share(SHARE_ALL) / 4 * 3)
        return error_new("the BPF maps for %d CPUs take %zuM; raise max-memory to twice that", sampler->cpus,
                         fixed >> 20);
    budget_charge((ptrdiff_t)fixed);
    *out = take(&sampler);
    return NULL;
}

void sampler_close(struct sampler *sampler)
{
    probes_cleanup(&sampler->probes);
    ring_buffer__free(sampler->ring);
    programs__destroy(sampler->bpf);
    free(sampler);
}

struct error *sampler_start(struct sampler *sampler, const struct sampler_scope *scope, struct helper *event_source,
                            int64_t *started)
{
    TRY(probes_attach(&sampler->probes, sampler->bpf, scope, event_source));
    *started = clock_now(CLOCK_REALTIME);
    sampler->bpf->bss->probes_are_on = true;
    /* The first round only notes who is waiting already. */
    scoped(fd) int round = scope->only_looks ? -1 : sampler_start_visits(sampler);
    while (sampler_step_visits(round))
        ;
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    sampler->bpf->bss->probes_are_on = false;
}

int sampler_timer_program(const struct sampler *sampler)
{
    return MAX(bpf_program__fd(sampler->bpf->progs.on_timer), -1);
}

bool sampler_is_in_pid_namespace(const struct sampler *sampler)
{
    return sampler->bpf->bss->probed.pid_level;
}

bool sampler_can_walk_mappings(const struct sampler *sampler)
{
    return sampler->bpf->bss->probed.can_walk_mappings;
}
