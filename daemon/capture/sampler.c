#include "daemon/capture/sampler.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/random.h>

#include "common/budget.h"
#include "common/clock.h"
#include "common/process.h"
#include "daemon/binary/unwind/native.h"
#include "daemon/capture/probes.h"
#include "daemon/capture/records.h"
#include "daemon/capture/requirements.h"
#include "sampler.skel.h"

#define LATE_BUDGET_MAX MILLISECOND

enum {
    RING_MIN = 1 << 20,
    RING_MAX = 64 << 20,
    RING_BYTES_PER_HZ = 2560,  /* seconds of ordinary samples, or a moment of those that carry their stack's bytes */
    BURSTY_RING_MIN = 8 << 20, /* the other kinds have no steady rate */
    HASH_BUCKET_SIZE = 16,
    SPARE_HOSTS = 4,
    SPARE_HEAP_HOSTS = 32,
    FAULT_BYTES_A_SECOND = 256 << 20, /* at which faults give as many samples as a timer */
    SNAPSHOTS_A_STEP = 16,
};

struct sampler {
    struct programs *bpf;
    struct ring_buffer *ring;
    struct buffer *drained;
    struct probes probes;
    int cpus;
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FPROF_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

static u32 ring_size(const struct sampler_scope *scope, int64_t period)
{
    int64_t wanted = sysconf(_SC_NPROCESSORS_ONLN) * (SECOND / period) * RING_BYTES_PER_HZ;
    if (scope->kinds != 1 << TAKES_CPU)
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
    u32 shared =
        scope->kinds == 1 << TAKES_CPU ? 0 : cpus + (scope_takes(scope, TAKES_ALLOC) ? SPARE_HEAP_HOSTS : SPARE_HOSTS);
    struct settings *settings = &bpf->rodata->settings;
    *settings = (struct settings){
        .seed = seed,
        .period = (u64)period,
        .wake_at = size / 4,
        .address_mask = code_address_mask(),
        .family = scope->family,
        .family_pid = scope->family_pid,
        .daemon_pid = (u32)getpid(),
        .first_shared_host = cpus + 1,
        .shared_hosts = shared,
        .is_exact = scope->is_exact,
        .takes_waits = scope_takes(scope, TAKES_OFFCPU),
        .only_looks = scope->only_looks,
        .fault_period = (u64)(FAULT_BYTES_A_SECOND * period / SECOND),
        .late_budget = (u64)MIN(period / 2, LATE_BUDGET_MAX),
    };
    TRY(cgroups_choose(&scope->cgroups, settings));
    bpf->rodata->page_shift = (u32)__builtin_ctz((unsigned)getpagesize());
    bpf_map__set_max_entries(bpf->maps.ring, size);
    bpf_map__set_max_entries(bpf->maps.hosts, cpus + 1 + shared);
    probes_choose(bpf, scope);
    if (!programs__load(bpf))
        return NULL;
    int cause = errno;
    TRY(check_kernel_features());
    return error_new("the kernel refuses the BPF program (%s); %s", strerror(cause),
                     cause == EPERM ? "run it as the host's root, outside any user namespace"
                                    : "unless it is in lockdown, set FPROF_DEBUG_BPF=1 to see why");
}

struct error *sampler_check_scope(const struct sampler_scope *scope)
{
    TRY(cgroups_choose(&scope->cgroups, &(struct settings){0}));
    if (scope_takes(scope, TAKES_ALLOC) && scope->family == FAMILY_ANY)
        return error_new("allocations are followed in one program at a time; use `fprofctl record --kind alloc`");
    if (scope->family != FAMILY_ANY && process_is_gone(scope->family_pid))
        return error_new("no process has PID %u; `ps -e` lists those that run", scope->family_pid);
    return NULL;
}

static int run_program(const struct bpf_program *program, const u64 *arguments, u32 count)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = count * sizeof(*arguments));
    return bpf_prog_test_run_opts(bpf_program__fd(program), &run);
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

static int keep_record(void *context, void *record, size_t size __attribute__((unused)))
{
    struct buffer *records = ((struct sampler *)context)->drained;
    records_append(records, record);
    return records->count <= budget_share(SHARE_RING) ? 0 : -1;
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

    sampler->ring = ring_buffer__new(sampler_ring(sampler), keep_record, sampler, NULL);
    if (!sampler->ring)
        return error_errno("cannot map the BPF ring");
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

bool sampler_paces_programs(const struct sampler *sampler)
{
    return sampler->probes.flow;
}

int sampler_start_visits(struct sampler *sampler)
{
    return sampler->probes.visits ? bpf_iter_create(bpf_link__fd(sampler->probes.visits)) : -1;
}

bool sampler_step_visits(int round)
{
    char costs[SNAPSHOT_COST * SNAPSHOTS_A_STEP];
    ssize_t size = round < 0 ? 0 : read(round, costs, sizeof(costs));
    return size > 0 || (size < 0 && errno == EAGAIN);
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

int sampler_ring(const struct sampler *sampler)
{
    return bpf_map__fd(sampler->bpf->maps.ring);
}

void sampler_drain(struct sampler *sampler, struct buffer *records)
{
    struct heap_flow *flow = sampler->probes.flow;
    uint64_t sent = flow ? flow->sent : 0;
    sampler->drained = records;
    if (ring_buffer__consume(sampler->ring) >= 0 && flow)
        flow->drained = sent;
}

void sampler_read_counters(const struct sampler *sampler, struct counters *totals)
{
    scoped(memory) struct cpu_state *each = xcalloc((size_t)sampler->cpus, sizeof(*each));
    if (bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.cpu_states), &(u32){0}, each))
        return;
    *totals = (struct counters){0};
    for (int cpu = 0; cpu < sampler->cpus; cpu++) {
        totals->taken += each[cpu].counters.taken;
        for (int kind = 0; kind < TAKES_COUNT; kind++)
            for (int reason = 0; reason < LOSS_COUNT; reason++)
                totals->lost[kind][reason] += each[cpu].counters.lost[kind][reason];
    }
}

void sampler_set_epoch(struct sampler *sampler, u32 epoch)
{
    __atomic_store_n(&sampler->bpf->bss->epoch, epoch, __ATOMIC_RELAXED);
}

struct error *sampler_load_table(struct sampler *sampler, u32 id, struct reader chunks)
{
    int map = bpf_map__fd(sampler->bpf->maps.chunks);
    for (struct chunk_key key = {id, 0}; reader_left(&chunks); key.number++) {
        if (bpf_map_update_elem(map, &key, read_bytes(&chunks, sizeof(struct chunk)), BPF_ANY)) {
            struct error *error = error_errno("cannot load its unwind table");
            sampler_unload_table(sampler, id, key.number);
            return error;
        }
    }
    return NULL;
}

void sampler_unload_table(struct sampler *sampler, u32 id, u32 chunk_count)
{
    for (struct chunk_key key = {id, 0}; key.number < chunk_count; key.number++)
        bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.chunks), &key);
}

bool sampler_read_chunk(const struct sampler *sampler, struct chunk_key key, struct chunk *out)
{
    return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.chunks), &key, out);
}

static void note_change_of_files(struct sampler *sampler)
{
    __atomic_add_fetch(&sampler->bpf->bss->files_generation, 1, __ATOMIC_RELEASE);
}

struct error *sampler_set_file(struct sampler *sampler, u64 key, const struct file_entry *entry)
{
    if (bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.files), &key, entry, BPF_ANY))
        return error_errno("cannot list its unwind table");
    note_change_of_files(sampler);
    return NULL;
}

void sampler_remove_file(struct sampler *sampler, u64 key)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.files), &key);
    note_change_of_files(sampler);
}

bool sampler_set_runtime(struct sampler *sampler, u64 key, const struct runtime *runtime)
{
    return !bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.runtimes), &key, runtime, BPF_ANY);
}

bool sampler_read_runtime(const struct sampler *sampler, u64 key, struct runtime *out)
{
    return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.runtimes), &key, out);
}

void sampler_remove_runtime(struct sampler *sampler, u64 key)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.runtimes), &key);
}

u32 sampler_code_generation(const struct sampler *sampler)
{
    return __atomic_load_n(&sampler->bpf->bss->code_generation, __ATOMIC_RELAXED);
}

u32 sampler_start_code_generation(struct sampler *sampler)
{
    return __atomic_add_fetch(&sampler->bpf->bss->code_generation, 1, __ATOMIC_RELAXED);
}

void sampler_watch_perf_map(struct sampler *sampler, u64 process, int fd, bool has_jitdump)
{
    run_program(sampler->bpf->progs.on_perf_map_opened, (u64[]){process, (u64)fd, has_jitdump}, 3);
}

void sampler_unwatch_perf_map(struct sampler *sampler, u64 process)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.perf_maps), &process);
}

const char *sampler_kernel_name(struct sampler *sampler, u64 frame, u64 before, bool *has_changed)
{
    if (run_program(sampler->bpf->progs.name_kernel_code, (u64[]){kernel_frame_address(frame) - before, frame}, 2))
        return "";
    *has_changed = sampler->bpf->bss->kernel_code_has_changed;
    return sampler->bpf->bss->kernel_name;
}

void sampler_note_kernel_image(struct sampler *sampler, u64 address)
{
    struct programs__bss *shared = sampler->bpf->bss;
    if (!shared->image_start || address < shared->image_start)
        shared->image_start = address;
    if (address > shared->image_end)
        shared->image_end = address;
}
