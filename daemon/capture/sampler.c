#include "daemon/capture/sampler.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/statfs.h>

#include "common/budget.h"
#include "common/clock.h"
#include "daemon/capture/requirements.h"
#include "daemon/unwind/native.h"
#include "sampler.skel.h"

enum {
    RING_MIN = 1 << 20,
    RING_MAX = 64 << 20,
    RING_BYTES_PER_HZ = 2560, /* seconds of ordinary samples, or a moment of those that carry their stack's bytes */
    HASH_BUCKET_SIZE = 16,
};

struct sampler {
    struct programs *bpf;
    struct ring_buffer *ring;
    struct buffer *drained;
    int cpus;
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("FPROF_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

static u32 ring_size(int64_t period)
{
    u32 size = RING_MIN;
    while (size < RING_MAX && size <= budget_share(SHARE_RING) / 2 &&
           size < sysconf(_SC_NPROCESSORS_ONLN) * (SECOND / period) * RING_BYTES_PER_HZ)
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
    u32 size = ring_size(period);
    bpf->rodata->settings = (struct settings){
        seed,          (u64)period,       size / 4,     code_address_mask(), (u32)scope->cgroups.count,
        scope->family, scope->family_pid, (u32)getpid()};
    bpf->rodata->page_shift = (u32)__builtin_ctz((unsigned)getpagesize());
    bpf_map__set_max_entries(bpf->maps.ring, size);
    bpf_map__set_max_entries(bpf->maps.hosts, (u32)sampler->cpus + 1);
    bpf_program__set_autoload(bpf->progs.on_fork, scope->family == FAMILY_OF);
    if (!programs__load(bpf))
        return NULL;
    return error_new("the kernel refuses the BPF program (%s); %s", strerror(errno),
                     errno == EPERM ? "run it as the host's root, outside any user namespace or lockdown"
                                    : "set FPROF_DEBUG_BPF=1 to see why");
}

struct error *sampler_check_scope(const struct sampler_scope *scope)
{
    struct statfs filesystem;
    vector_each (path, &scope->cgroups)
        if (statfs(*path, &filesystem) || filesystem.f_type != CGROUP2_SUPER_MAGIC)
            return error_new("%s is not a cgroup v2 directory; `findmnt -t cgroup2` shows where they are", *path);
    if (scope->family != FAMILY_ANY && kill((pid_t)scope->family_pid, 0) && errno == ESRCH)
        return error_new("no process has PID %u; `ps -e` lists those that run", scope->family_pid);
    return NULL;
}

static struct error *choose_cgroup(struct sampler *sampler, u32 place, const char *path)
{
    scoped(fd) int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.cgroups), &place, &folder, BPF_ANY))
        return error_errno("cannot follow the cgroup %s", path);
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

static int keep_record(void *context, void *record, size_t size)
{
    struct buffer *records = ((struct sampler *)context)->drained;
    buffer_append(records, record, size);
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
    TRY(load(sampler, scope, period));
    for (u32 i = 0; i < scope->cgroups.count; i++)
        TRY(choose_cgroup(sampler, i, scope->cgroups.at[i]));
    TRY(run_probe(sampler));
    if (programs__attach(sampler->bpf))
        return error_errno("cannot follow forks");
    sampler->ring = ring_buffer__new(sampler_ring(sampler), keep_record, sampler, NULL);
    if (!sampler->ring)
        return error_errno("cannot map the BPF ring");
    budget_charge((ptrdiff_t)fixed_memory(sampler));
    *out = take(&sampler);
    return NULL;
}

void sampler_close(struct sampler *sampler)
{
    ring_buffer__free(sampler->ring);
    programs__destroy(sampler->bpf);
    free(sampler);
}

int sampler_timer_program(const struct sampler *sampler)
{
    return bpf_program__fd(sampler->bpf->progs.on_timer);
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
    sampler->drained = records;
    ring_buffer__consume(sampler->ring);
}

void sampler_read_counters(const struct sampler *sampler, struct counters *totals)
{
    scoped(memory) struct counters *each = xcalloc((size_t)sampler->cpus, sizeof(*each));
    if (bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.counters), &(u32){0}, each))
        return;
    *totals = (struct counters){0};
    for (int cpu = 0; cpu < sampler->cpus; cpu++) {
        totals->taken += each[cpu].taken;
        for (int reason = 0; reason < LOSS_COUNT; reason++)
            totals->lost[reason] += each[cpu].lost[reason];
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

struct error *sampler_set_file(struct sampler *sampler, u64 key, const struct file_entry *entry)
{
    if (bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.files), &key, entry, BPF_ANY))
        return error_errno("cannot list its unwind table");
    return NULL;
}

void sampler_remove_file(struct sampler *sampler, u64 key)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.files), &key);
}

void sampler_watch_perf_map(struct sampler *sampler, u64 process, int fd)
{
    run_program(sampler->bpf->progs.on_perf_map_opened, (u64[]){process, (u64)fd}, 2);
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
