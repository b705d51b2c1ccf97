/* The maps, the settings and each CPU's working memory. */
#pragma once

#include "bpf/core/kernel_types.h"
#include "bpf/core/runtime_walk.h"

enum {
    MAPLE_PIVOTS = 15,
    SENT_SLOTS = 1 << 14,
    SENT_CODE_SLOTS = 1 << 16,
    WINDOW_SIZE = 1024,
    NO_WINDOW = 8, /* an address at which none starts */
    RECENT_MAPPINGS = 8,
    LATE_AREAS = 8,
    NOTICED_INTERPRETERS = 4,
    NAME_MAX_SIZE = 256,
};

const volatile struct settings settings;
const volatile u32 page_shift;
struct probe_result probed;
u32 epoch, code_generation;
u32 resends;                    /* goes up when the daemon has had to drop what was sent */
u32 files_generation;           /* goes up after each change to `files` or `runtimes` */
u32 sent_code[SENT_CODE_SLOTS]; /* like `sent`, but for the notes that were sent in this generation */
/*
 * Attaching or detaching all the probes takes a while. They take no samples meanwhile, or they would see only some
 * events.
 */
u32 probes_are_on;

struct stack_window {
    u64 address;
    u64 words[WINDOW_SIZE / 8];
};

/* What is kept of a mapping while the tree is walked for the ones next to it. */
struct neighbour {
    u64 vma, last;
    u64 file;
    u64 base; /* where its file's offset 0 would be */
    u64 is_code;
};

/* A mapping, and the version of its process's mappings in which it was last changed. */
struct vma_version {
    u64 vma;
    u32 changed_in;
};

/* A record that ends in a path, as it is put together. */
struct path_record {
    union {
        struct file_record file;
        struct cgroup_record cgroup;
        struct exec_path_record exec;
        char bytes[PATH_SIZE + NAME_MAX_SIZE + 8];
    };
    u64 size;
    u64 node, mount; /* where the walk towards the root is */
};

/*
 * A scratch area. It has mostly left the CPU's cache by the next sample, so the fields that every sample touches lie
 * together, from `unwinder` to `walk`.
 */
struct unwind_scratch {
    struct sample_record sample;
    u64 frames[FRAMES_MAX]; /* straight after the sample, as in its record */
    struct unwinder unwinder;
    u64 task, mm, v1_cgroup;
    u64 is_claimed;
    u32 number;
    u64 vma, vma_last;        /* what find_vma found: a mapping, or 0 for a gap; and its last address */
    u64 pivots[MAPLE_PIVOTS]; /* of a node of the tree of mappings; the BPF stack has no room for them */
    struct code_range range;
    struct file_version version;
    struct code_mapping recent[RECENT_MAPPINGS];
    struct vma_version recent_versions[RECENT_MAPPINGS];
    u64 recent_stamp;     /* identifies the process and the tables; 0 if the mappings hold only for this sample */
    u32 mappings_version; /* the process's, as the sample began */
    u32 recent_count;
    u32 is_short_of_room;
    u32 lacks_notes;
    struct stack_window windows[2];
    u64 switches; /* as in a late_state_record */
    u64 interpreter_count;
    /* What the previous sample left in tables that all CPUs share. A look there would miss the cache and the TLB. */
    u64 cgroup_mark, exec_path_mark, remembered_interpreter, process_without_context;
    u32 files_generation; /* in which the walk's runtime was loaded */
    struct runtime_walk walk;
    union {
        struct path_record path;
        struct code_note note;
        struct context_record context;
    };
    u64 sent_contexts[CONTEXT_SLOTS]; /* their hashes */
    struct late_ranges_record late_ranges;
    u64 late_range_count, late_address;
    s64 late_budget; /* nanoseconds of work that the sample may still do */
    struct {
        u64 start, size;
        /* the mappings that words of the stack have pointed into; unused ones have a size of 0 */
    } late_areas[LATE_AREAS];
    u64 late_area_count;
    struct code_range interpreters[NOTICED_INTERPRETERS]; /* the mappings that may be an interpreter's */
    struct neighbour copy, before, after;                 /* for find_original_text */
};

#define MAP(name, map_type, key_type, value_type, count, flags)                                                        \
    struct {                                                                                                           \
        __uint(type, map_type);                                                                                        \
        __type(key, key_type);                                                                                         \
        __type(value, value_type);                                                                                     \
        __uint(max_entries, count);                                                                                    \
        __uint(map_flags, flags);                                                                                      \
    } name SEC(".maps")

/* One for each CPU's timer, one for the daemon's own calls, and some to share. They are too large for a per-CPU map. */
MAP(scratch_areas, BPF_MAP_TYPE_ARRAY, u32, struct unwind_scratch, 1, 0);
MAP(cpu_states, BPF_MAP_TYPE_PERCPU_ARRAY, u32, struct cpu_state, 1, 0);

MAP(files, BPF_MAP_TYPE_HASH, u64, struct file_entry, FILES_MAX, BPF_F_NO_PREALLOC);
MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk, CHUNKS_MAX, BPF_F_NO_PREALLOC);
/* The key is the id of an interpreter's table, or the key of a process with generated code. */
MAP(runtimes, BPF_MAP_TYPE_HASH, u64, struct runtime, FILES_MAX, BPF_F_NO_PREALLOC);
MAP(code_blocks, BPF_MAP_TYPE_HASH, struct code_place, struct code_block, CODE_BLOCKS_MAX, BPF_F_NO_PREALLOC);
/* For each process with generated code, the inode of its perf map, which the daemon holds open; or 0. */
MAP(perf_maps, BPF_MAP_TYPE_HASH, u64, u64, FILES_MAX, BPF_F_NO_PREALLOC);
/* Marks of the stacks and paths that were sent in this epoch. Two that share a slot are just sent more often. */
MAP(sent, BPF_MAP_TYPE_ARRAY, u32, u64, SENT_SLOTS, 0);

/* Marks the processes that the chosen one or its descendants forked. An orphan's parent would no longer show that. */
MAP(offspring, BPF_MAP_TYPE_TASK_STORAGE, int, u8, 0, BPF_F_NO_PREALLOC);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} ring SEC(".maps");

/* The slot of `sent` for an id. It equals `*mark` if the thing was sent in this epoch. Set it only after sending. */
INLINE u64 *sent_slot(const struct unwind_scratch *scratch, u64 id, u64 *mark)
{
    *mark = mix(mix(settings.seed, id), (u64)resends << 32 | scratch->sample.epoch);
    u32 slot = *mark >> 40 & (SENT_SLOTS - 1);
    return bpf_map_lookup_elem(&sent, &slot);
}

/* Linux 6.1 takes a map's key only from the stack. */
INLINE const struct file_entry *find_file(u64 key)
{
    return bpf_map_lookup_elem(&files, &key);
}

INLINE u64 period_of(enum kind_id kind)
{
    return settings.periods[kind];
}

INLINE struct cpu_state *this_cpu(void)
{
    return bpf_map_lookup_elem(&cpu_states, &(u32){0});
}

INLINE struct unwind_scratch *scratch_numbered(u32 number)
{
    struct unwind_scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &number);
    if (scratch)
        scratch->number = number;
    return scratch;
}

INLINE struct record record_header(const struct unwind_scratch *scratch, enum record_type type, u64 size)
{
    return (struct record){type, (u16)scratch->number, (u32)size};
}
