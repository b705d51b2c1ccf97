/* Everything that crosses between the BPF programs and the daemon. */
#pragma once

#include "kind_list.h" /* the build makes it from the names in bpf/kinds */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef int s32;
typedef unsigned long u64;
typedef long s64;

enum {
    USER_FRAMES_MAX = 1024,
    KERNEL_FRAMES_MAX = 127,
    FRAMES_MAX = USER_FRAMES_MAX + KERNEL_FRAMES_MAX,
    NAME_SIZE = 16,
    PATH_SIZE = 4096,
    KERNEL_NAME_SIZE = 640,
    CGROUPS_MAX = 16,
    CGROUP_NAMES_SIZE = 8192,
};

/* Registers, by their DWARF numbers. REG_EXTRA is the one other register that callers find their frames by. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
enum {
    REG_EXTRA = 19,
    REG_FP = 29,
    REG_RA = 30,
    REG_SP = 31,
    REG_COUNT = 32
};
#else
enum {
    REG_RESULT = 0,
    REG_EXTRA = 3,
    REG_FP = 6,
    REG_SP = 7,
    REG_COUNT = 16,
    REG_RA = 16
};
#endif

/* ---- Frames: (origin, owner, offset) in one word. A kernel address stands for itself. ---- */

enum frame_origin {
    FRAME_NATIVE = 0, /* the owner is a table's id, the offset is in its file */
    FRAME_JIT = 1,    /* the rest is an address, until the daemon puts a name's id there */
    FRAME_CODE = 2,   /* the id that a runtime's walker gave a function in its process, and a position there */
    FRAME_CHAIN = 3,  /* several of those, of which all but the outermost are inlined */
    FRAME_KERNEL = 15,
};

enum {
    FRAME_OFFSET_BITS = 36,
    FRAME_OWNER_BITS = 24,
    FRAME_ORIGIN_SHIFT = 60
};

static inline u64 native_frame(u32 owner, u64 offset)
{
    return (u64)owner << FRAME_OFFSET_BITS | offset;
}

/* A kernel address starts with 16 ones. The 12 after the origin are flipped by its fingerprint, if it has one. */
enum {
    FINGERPRINT_SHIFT = 48,
    FINGERPRINT_MAX = 0xfff
};

static inline u64 kernel_frame_address(u64 frame)
{
    return frame | ~0UL << FINGERPRINT_SHIFT;
}

static inline u64 jit_frame(u64 value)
{
    return (u64)FRAME_JIT << FRAME_ORIGIN_SHIFT | value;
}

static inline u64 jit_frame_value(u64 frame)
{
    return frame ^ jit_frame(0);
}

enum {
    POSITION_BITS = 20
};

/* With a hash of 0, it is unknown. */
static inline u64 code_frame(u64 hash)
{
    return (u64)FRAME_CODE << FRAME_ORIGIN_SHIFT | hash >> (64 - FRAME_ORIGIN_SHIFT + POSITION_BITS) << POSITION_BITS;
}

/* One that does not fit is past every table of lines. */
static inline u64 at_position(u64 frame, u64 position)
{
    return frame | (position >> POSITION_BITS ? (1UL << POSITION_BITS) - 1 : position);
}

static inline u32 frame_position(u64 frame)
{
    return frame & ((1UL << POSITION_BITS) - 1);
}

static inline u64 chain_frame(u64 id)
{
    return (u64)FRAME_CHAIN << FRAME_ORIGIN_SHIFT | id;
}

static inline u64 mix(u64 hash, u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93 + (hash >> 29);
}

static inline enum frame_origin frame_origin(u64 frame)
{
    return frame >> FRAME_ORIGIN_SHIFT;
}

static inline int is_runtime_frame(u64 frame)
{
    return frame_origin(frame) == FRAME_CODE || frame_origin(frame) == FRAME_CHAIN;
}

static inline u32 frame_owner(u64 frame)
{
    return (u32)(frame >> FRAME_OFFSET_BITS);
}

static inline u64 frame_offset(u64 frame)
{
    return frame & ((1UL << FRAME_OFFSET_BITS) - 1);
}

/* ---- Unwind tables ---- */

enum rule_kind {
    RULE_NONE,        /* nothing is known here */
    RULE_ROOT,        /* there is no caller */
    RULE_FIBER_ROOT,  /* the same, in a function that is entered by a return to its first byte */
    RULE_SIGNAL,      /* the caller's registers are in the kernel's signal frame */
    RULE_DIRECT,      /* CFA = base + offset */
    RULE_AFTER_CLONE, /* the same in the parent; a root in the child */
    RULE_INDIRECT,    /* CFA = *(base + offset + 8 * index) + addend */
    RULE_GOROUTINE,   /* the caller is on the stack of the goroutine at `offset` in Go's record of the thread */
    RULE_CGO_CALL,    /* the same, by a depth and a goroutine that are saved at sp + offset; plus addend */
};

enum {
    NO_REGISTER = 255
};

/* Where a caller's register is: a number times four, plus one of these. */
enum saved_in {
    SAVED_NOWHERE,
    SAVED_IN_REGISTER,
    SAVED_AT_CFA,
    SAVED_AT_FP
};
#define SAVED(where, number) (4 * (s32)(number) + (where))

struct rule {
    u8 kind, base, index, addend;
    s32 offset;
    s32 ra, fp, extra;
};

/*
 * A table is an array of words, cut into chunks: the rules, then an index word for each bucket of code, then the rows.
 * A row is half a word: a code times 256 plus its offset in the bucket. The code counts back from its chunk's last word
 * to one with a rule's number. An index word is the place, in half words, of the row that holds at the bucket's first
 * byte, times 256, plus the number of rows that follow in the bucket. Neither a rule nor a bucket's rows straddle two
 * chunks.
 */
enum {
    BUCKET_SIZE = 256,
    RULE_WORDS = sizeof(struct rule) / 4,
    CHUNK_WORDS = 1000, /* with the kernel's own header, a chunk fits one page */
    CHUNK_ROWS = 2 * CHUNK_WORDS,
    CHUNK_CODES = 256,
    ROW_PLACES = 1 << 24,
    CHUNKS_MAX = 32768,
    FILES_MAX = 8192,
};

struct chunk {
    union {
        u32 words[CHUNK_WORDS];
        u16 rows[CHUNK_ROWS];
    };
};

struct chunk_key {
    u32 table, number;
};

enum {
    TABLE_OF_JIT = 1
}; /* no table: generated code, left by its frame pointer */

struct table {
    u32 id; /* never 0, and not soon used again: the caches hold it */
    u32 index_at;
    u32 first_bucket, buckets;
    u32 is_interpreter; /* there is a struct runtime under its id */
};

struct file_entry {
    struct table table;
    u32 is_closed; /* the daemon needs to hear where the file is, to open it again */
};

/* A file's key is a hash of its inode and version. These two stand for code that has no file. */
enum {
    KEY_JIT = 1,
    KEY_VDSO = 2
};

struct code_range {
    u64 start, end;
    u64 offset; /* of `start` in the file */
    u64 key;
};

/* What is known of one frame, between two steps of the unwinder. */
struct frame_state {
    u64 regs[REG_COUNT];
    u64 pc;
    u64 first_sp; /* what the process started with */
    u64 thread_pointer;
    u32 known;         /* a bit for each register */
    u32 is_after_call; /* or after a system call: the instruction at work is the one before pc */
};

/* ---- Language runtimes ---- */

enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_HOTSPOT,
    RUNTIME_COUNT
};

enum {
    RUNTIME_LAYOUT_SIZE = 192,
    PENDING_MAX = USER_FRAMES_MAX,
    CHAIN_MAX = 64,
};

/* The function that runs an interpreter's frames, as offsets in its file. */
struct interpreter_loop {
    u32 start, size, cold_start, cold_size;
};

/* What a walker needs to know of a file or a process. */
struct runtime {
    u16 kind, is_interpreter;
    u32 shifted_from; /* code from this offset on is mapped `shift` bytes further than the code before */
    u64 shift;
    struct interpreter_loop loop; /* only if its frames have no anchors */
    u64 layout[RUNTIME_LAYOUT_SIZE / 8];
};

/* Where the file's offset 0 would be, given that its code from `offset` on is at `start`. */
static inline u64 runtime_base(const struct runtime *runtime, u64 start, u64 offset)
{
    return start - offset - (offset >= runtime->shifted_from ? runtime->shift : 0);
}

/* An interpreter's frames, innermost first. An anchor goes before those that it is for: an address in their native
 * frame. */
struct pending_frames {
    struct interpreter_loop loop;
    u32 table; /* 0 until they have been gathered */
    u16 count, placed;
    u64 words[PENDING_MAX];
};

/* ---- Records in the ring ---- */

enum record_type {
    RECORD_SAMPLE,
    RECORD_CGROUP,
    RECORD_FILE,
    RECORD_CODE,
    RECORD_TIMER_THROTTLED, /* that of the CPU that is its `scratch` */
    /* A sample whose table is missing comes in pieces. Its RECORD_SAMPLE is last, and ends with STACK_NEEDS_TABLE. */
    RECORD_LATE_STATE,
    RECORD_LATE_RANGES,
    RECORD_LATE_STACK,
    RECORD_LATE_FRAMES, /* with as much of a struct pending_frames as is used */
};

struct record {
    u16 type;
    u16 scratch; /* whose pieces belong together */
    u32 size;    /* in all; a multiple of 8 */
};

enum stack_end {
    STACK_GOES_ON,
    STACK_WHOLE,
    STACK_INCOMPLETE,
    STACK_TRUNCATED,
    STACK_NEEDS_TABLE,
    STACK_NEEDS_RUNTIME, /* only between the unwinder and the walkers */
    STACK_AS_BEFORE,     /* that of the earlier sample with the same `detail` */
};

/* The kind of bpf/kinds/name.h has the number KIND_ID_NAME. It is never stored, and may differ in the next build. */
#define AS_KIND_ID(NAME, name) KIND_ID_##NAME,
enum kind_id {
    FOR_EACH_KIND(AS_KIND_ID) KIND_ID_COUNT
};

/* Together they decide a sample's thread and labels. */
struct task_identity {
    u64 started;
    u64 cgroup;
    u32 pid, tid, exec, uid;
    char name[NAME_SIZE], program[NAME_SIZE];
};

static inline u64 process_key(const struct task_identity *task)
{
    return task->started * 0x9e3779b97f4a7c15 + ((u64)task->exec << 32 | task->pid);
}

#define MAP_SIZE_UNKNOWN 0xffffffffU

struct sample_record {
    struct record record;
    u64 time; /* by CLOCK_BOOTTIME. A sample that lasts, as a wait does, starts then. */
    u64 weight;
    u64 stack_id;
    u64 detail; /* Its kind decides what this means. It is no part of the stack. */
    u32 count;  /* how many events the sample stands for; mostly 1 */
    u8 kind;
    u8 variant;       /* Its kind decides what this means too, but each variant has stacks of its own. */
    u8 is_after_call; /* The probe was on a function's return, so the first frame is a return address. */
    struct task_identity task;
    /* Only if the stack has generated code, or may have: the size of its perf map, and its PID in its own namespace. */
    u32 map_size, own_pid;
    u32 epoch;
    u16 depth; /* of the frames that follow, leaf first; 0 if the stack has crossed in this epoch */
    u8 end;
    u8 has_stack;
};

/* A path follows this record and the next: its names, leaf first, each with its NUL, and then an empty one. */
struct cgroup_record {
    struct record record;
    u64 id;
};

struct file_version {
    u64 filesystem; /* the kernel's own number for it, which stat may not show */
    u64 inode, size;
    s64 modified; /* nanoseconds */
};

/* Processes through which a file may be reached. */
struct file_users {
    u32 tid, pid, parent;
};

struct file_record {
    struct record record;
    struct code_range range;
    struct file_version version;
    struct file_users users;
    u32 is_in_use; /* on a stack, not merely mapped */
};

enum {
    CODE_PARTS = 5,
    CODE_TEXT_MAX = 1024,
    CODE_TABLE_MAX = 16384,
};

/* Bytes of a runtime's own that name a function; or the frames of a chain, innermost first. Its parts follow. */
struct code_record {
    struct record record;
    u64 frame, process;
    u32 generation; /* it crosses once in each */
    u32 number;
    u16 sizes[CODE_PARTS];
    u8 widths[CODE_PARTS]; /* of a text's characters; 0 for UTF-8 */
    u8 runtime, form;
    u8 is_cut; /* its last part */
};

struct code_note {
    struct code_record head;
    u8 bytes[(CODE_PARTS - 1) * CODE_TEXT_MAX + CODE_TABLE_MAX + 8];
};

enum {
    LATE_RANGES_PER_RECORD = 16,
    LATE_MAPPINGS_MAX = 16384,
    LATE_STACK_PIECE = 4096,
    LATE_STACK_MAX = 512 << 10,
};

struct late_state_record {
    struct record record;
    struct frame_state state;
    u64 keeps_ranges; /* those of this scratch's sample before */
    u64 switches;     /* if the thread was waiting, 1 + how often it had left a CPU */
};

struct late_ranges_record {
    struct record record;
    struct code_range ranges[LATE_RANGES_PER_RECORD];
};

struct late_stack_record {
    struct record record;
    u64 address;
    u8 bytes[LATE_STACK_PIECE];
};

_Static_assert(sizeof(struct rule) == 20 && CHUNK_WORDS % RULE_WORDS == 0, "rules fill chunks exactly");
_Static_assert(sizeof(struct sample_record) == 128, "frames follow, aligned");
_Static_assert(sizeof(struct file_record) == 88, "names follow, aligned");

/* ---- Counters and settings ---- */

/* Every way to lose a sample. The daemon counts the last two, and the kernel side the others. */
#define LOSSES(X)                                                                                                      \
    X(LOST_RING_FULL, "fprofd fell behind")                                                                            \
    X(LOST_TIMER_SKIPPED, LOSS_TIMER_SKIPPED)                                                                          \
    X(LOST_NO_SCRATCH, "too many threads were being sampled at once")                                                  \
    X(LOST_HEAP_MAP_FULL, "too many sampled heap blocks were live")                                                    \
    X(LOST_STACK_MISSING, "the stack did not arrive")                                                                  \
    X(LOST_NOT_WRITTEN, "the database could not be written")

#define AS_ENUMERATOR(name, text) name,
enum loss_reason {
    LOSSES(AS_ENUMERATOR) LOSS_COUNT
};

struct counters {
    u64 taken;
    u64 lost[KIND_ID_COUNT][LOSS_COUNT];
};

/* What a CPU's last tick left for the next. */
struct cpu_timer {
    u64 event; /* its address */
    u64 last_due, interval;
    s64 balance;   /* the time that has passed, less the periods that have been counted */
    s64 threshold; /* for that, at which it is next corrected */
    u64 date;      /* of the last sample */
    u64 was_in_scope;
};

/* Together, since each page that a tick touches is a miss of the TLB. */
struct cpu_state {
    struct cpu_timer timer;
    struct counters counters;
};

enum family {
    FAMILY_ANY,
    FAMILY_OF,       /* a process and its descendants */
    FAMILY_CHILDREN, /* the descendants alone */
};

/* A cgroup v2 directory, which need not exist. */
struct chosen_cgroup {
    u64 mount_point; /* the id of the cgroup that its path starts from */
    u32 depth;       /* of the path */
    u32 names_at;    /* in `cgroup_names`: leaf first, each with its NUL, and then an empty one */
};

struct settings {
    u64 seed;
    u64 periods[KIND_ID_COUNT]; /* the usual weight of each kind's samples */
    u64 wake_at;                /* bytes in the ring */
    u64 address_mask;           /* removes arm64's pointer signatures */
    u32 cgroup_count;
    u32 family, family_pid, daemon_pid;
    u32 first_shared_scratch, shared_scratch_count; /* before those is the daemon's own */
    u64 late_budget;                                /* nanoseconds that a late sample may take */
    s32 v1_hierarchy; /* the cgroup v1 hierarchy that has the units and containers, or 0 */
    struct chosen_cgroup cgroups[CGROUPS_MAX];
    char cgroup_names[CGROUP_NAMES_SIZE];
};

/* What the probe learns in the daemon's own process. */
struct probe_result {
    u64 pid_namespace;
    u32 pid_level;
    u32 can_walk_mappings;
};
