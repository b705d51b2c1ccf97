/* The BPF programs and their maps. Each group of calls below is made by one thread. */
#pragma once

#include "bpf/core/abi.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/reader.h"
#include "daemon/capture/cgroups.h"
#include "daemon/helpers/calls/timer_source.h"

struct sampler_scope {
    struct cgroup_paths cgroups;
    enum family family;
    u32 family_pid;
    unsigned kinds;  /* a bit for each enum takes */
    bool is_exact;   /* every allocation */
    bool only_looks; /* at each waiting thread once, at the end */
    char *flow_path;
};

static inline bool scope_takes(const struct sampler_scope *scope, enum takes kind)
{
    return scope->kinds >> kind & 1;
}

struct sampler;

struct error *sampler_check_scope(const struct sampler_scope *scope);
struct error *sampler_open(const struct sampler_scope *scope, int64_t period, struct sampler **out);
void sampler_close(struct sampler *sampler);
DEFINE_CLEANUP(sampler, struct sampler *, sampler_close)

/* Starts all but the timers. */
struct error *sampler_start(struct sampler *sampler, const struct sampler_scope *scope, struct helper *event_source,
                            int64_t *started);
void sampler_stop(struct sampler *sampler);
/* -1 if CPU time is not sampled. */
int sampler_timer_program(const struct sampler *sampler);
bool sampler_is_in_pid_namespace(const struct sampler *sampler);
/* False on a kernel whose tree of mappings the program cannot read; stacks then end where they leave the leaf's file.
 */
bool sampler_can_walk_mappings(const struct sampler *sampler);
#define NO_MAPPING_WALK                                                                                                \
    "this kernel keeps mappings in an unknown form, so most stacks will be incomplete; upgrade fprof"

/* Edge-triggered: it becomes ready when the ring holds something urgent. */
int sampler_ring(const struct sampler *sampler);
void sampler_drain(struct sampler *sampler, struct buffer *records);
/* Whether programs wait for it to drain, and so it must look often. */
bool sampler_paces_programs(const struct sampler *sampler);
/* A round of visits to waiting threads: -1 if there is none to make. Step until that is false, and drain in between. */
int sampler_start_visits(struct sampler *sampler);
bool sampler_step_visits(int round);
void sampler_read_counters(const struct sampler *sampler, struct counters *totals);
/* In a new epoch, every stack, cgroup and file crosses again. */
void sampler_set_epoch(struct sampler *sampler, u32 epoch);

struct error *sampler_load_table(struct sampler *sampler, u32 id, struct reader chunks);
void sampler_unload_table(struct sampler *sampler, u32 id, u32 chunk_count);
bool sampler_read_chunk(const struct sampler *sampler, struct chunk_key key, struct chunk *out);
struct error *sampler_set_file(struct sampler *sampler, u64 key, const struct file_entry *entry);
void sampler_remove_file(struct sampler *sampler, u64 key);

/* The key is an interpreter's table's id, or a process's. Setting fails if there are too many. */
bool sampler_set_runtime(struct sampler *sampler, u64 key, const struct runtime *runtime);
bool sampler_read_runtime(const struct sampler *sampler, u64 key, struct runtime *out);
void sampler_remove_runtime(struct sampler *sampler, u64 key);
u32 sampler_code_generation(const struct sampler *sampler);

/* Samples of the process then carry the size of that file, which must stay open. With -1 they merely stop waking us. */
void sampler_watch_perf_map(struct sampler *sampler, u64 process, int fd, bool has_jitdump);
void sampler_unwatch_perf_map(struct sampler *sampler, u64 process);

/*
 * The name of the code so many bytes before a frame: `symbol+0x10/0x50 [module]`, or a bare address if the kernel has
 * none. It is valid until the next call. `*has_changed` tells that it is not the code that was sampled.
 */
const char *sampler_kernel_name(struct sampler *sampler, u64 frame, u64 before, bool *has_changed);
/* The address is in the kernel's own image, whose frames need no fingerprint. */
void sampler_note_kernel_image(struct sampler *sampler, u64 address);
/* In a new generation, the notes on all code cross again. Returns its number. */
u32 sampler_start_code_generation(struct sampler *sampler);
