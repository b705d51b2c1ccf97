/*
 * Everything that the BPF programs and the daemon share. These words are used throughout:
 *
 * A `table` holds the rules for unwinding the code of one file. A `walker` finds the frames of one language runtime. A
 * `note` is a record with the bytes that name one function of such a runtime.
 *
 * An `epoch` lasts 10 seconds. Each stack, and the path of each file and cgroup, is sent once in an epoch. A
 * `generation` lasts about a minute, and each note is sent once in it.
 *
 * A `late sample` met a file whose table was not loaded. It is sent with a copy of its stack, and the daemon finishes
 * it. A `scratch area` is the memory in which a program builds one sample.
 */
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

/*
 * Registers, by their DWARF numbers. Besides the stack and frame pointers, the unwinder restores one more register,
 * REG_EXTRA, because some functions find their frame through it.
 */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
enum {
    REG_RESULT = 0,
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

/* ---- Frames. Each is one word: an origin, an owner and an offset. A kernel frame is just its address. ---- */

enum frame_origin {
    FRAME_NATIVE = 0, /* The owner is a table's id, and the offset is in that table's file. */
    FRAME_JIT = 1,    /* The other bits are an address, which the daemon replaces with the id of a name. */
    /* The id that a walker gave a function in its process, and a position in that function. */
    FRAME_CODE = 2,
    /* The id of a chain of FRAME_CODE frames, in which all but the outermost are inlined. */
    FRAME_CHAIN = 3,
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

/*
 * A kernel address starts with 16 one bits. The first 4 are the origin, and the next 12 may be XORed with a fingerprint
 * of the code. kernel_stack.h says why.
 */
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

/* A hash of 0 gives the frame of an unknown function. */
static inline u64 code_frame(u64 hash)
{
    return (u64)FRAME_CODE << FRAME_ORIGIN_SHIFT | hash >> (64 - FRAME_ORIGIN_SHIFT + POSITION_BITS) << POSITION_BITS;
}

/* A position that does not fit becomes the largest one, for which no function has a line. */
static inline u64 at_position(u64 frame, u64 position)
{
    return frame | (position >> POSITION_BITS ? (1UL << POSITION_BITS) - 1 : position);
}

/* Stands for native frames that are not known, next to an interpreter's frames that are. */
static inline u64 gap_frame(void)
{
    return at_position(code_frame(0), 1);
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
    RULE_FIBER_ROOT,  /* Like RULE_ROOT, in a function that is entered by a return to its first byte. */
    RULE_SIGNAL,      /* the caller's registers are in the kernel's signal frame */
    RULE_DIRECT,      /* CFA = base + offset. The CFA is the caller's stack pointer. */
    RULE_AFTER_CLONE, /* Like RULE_DIRECT in the parent, and like RULE_ROOT in the child. */
    RULE_INDIRECT,    /* CFA = *(base + offset + 8 * index) + addend */
    RULE_GOROUTINE,   /* CFA = addend + the saved sp of the goroutine at `offset` in Go's record of the thread */
    /* Like RULE_GOROUTINE, but the depth in the goroutine's stack is saved at sp + offset, next to the goroutine. */
    RULE_CGO_CALL,
    RULE_INJECTED, /* Like RULE_DIRECT, but the caller was interrupted. Its link register is at CFA - 16. */
};

enum {
    NO_REGISTER = 255
};

/* Where a caller's register is saved. SAVED() packs one of these with a register's number or an offset. */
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
 * A table is an array of 32-bit words, cut into chunks. It holds the rules, then an index word for each bucket of 256
 * bytes of code, and then the rows.
 *
 * A row is 16 bits, and says that a rule holds from some offset on. Its low byte is that offset in the bucket. Its high
 * byte counts back from the last word of the row's chunk, to a word that holds the rule's number.
 *
 * The low byte of an index word is the number of rows that start later in the bucket. The other bits locate the row
 * that holds at the bucket's first byte, counting in rows from the table's start.
 *
 * No rule straddles two chunks, and neither do the rows of one bucket.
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
}; /* This id has no table. It marks generated code, which is unwound by its frame pointer. */

struct table {
    u32 id; /* Never 0. An id is not reused soon, because the caches may still hold it. */
    u32 index_at;
    u32 first_bucket, buckets;
    u32 is_interpreter; /* there is a struct runtime under its id */
};

struct file_entry {
    struct table table;
    u32 is_closed; /* The daemon has closed the file, and needs its path again to reopen it. */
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
    u64 first_sp; /* the stack pointer that the process started with */
    u64 thread_pointer;
    u32 known; /* a bit for each register whose value is known */
    /* `pc` follows a call or a system call, so the frame is in the instruction before it. */
    u32 is_after_call;
};

/* ---- Rules for generated code. generated_rules.h says how they are used. ---- */

enum {
    CODE_BLOCK_SIZE = 256,
    CODE_BLOCKS_MAX = 16384,
    BLOCK_RULES = 20,
    WITNESS_SIZE = 32,
    /* The code around a page from which its rules are worked out. */
    CODE_WINDOW_BEFORE = 24 << 10,
    CODE_WINDOW_SIZE = 64 << 10,
};

/* Which of a process's generated frames look for a rule. Others go by the frame pointer. */
enum analysis_flag {
    ANALYSE_LEAVES = 1, /* those that seem to have no frame */
    ANALYSE_ALL = 2,
    ANALYSE_NEW_CODE = 4, /* Without this, only the rules that are there are used. */
    ANALYSE_STRICTLY = 8, /* Some of its code keeps no frame pointer, so code that is not analysed has no caller. */
};

enum code_style {
    CODE_OF_ANY_STYLE,
    CODE_WITHOUT_FRAMES, /* its frame pointer is not its own */
    CODE_OF_LUAJIT,
};

struct proved_rule {
    struct rule rule;
    s32 witness; /* from the block's start, to the bytes that end with the return that proves the rule */
    u64 witness_hash;
};

/* The size is a multiple of 16. The two lanes halve the time. */
static inline __attribute__((always_inline)) u64 hash_code(const u64 *words, u64 size)
{
    u64 even = 1, odd = 2;
#ifdef __bpf__
#pragma unroll
#endif
    for (u64 i = 0; i < size / 8; i += 2) {
        even = mix(even, words[i]);
        odd = mix(odd, words[i + 1]);
    }
    return mix(mix(0, even), odd);
}

struct code_place {
    u64 process, address;
};

struct code_block {
    u64 hash;
    u64 style;
    u8 rule_at[CODE_BLOCK_SIZE]; /* counting from 1; 0 for none */
    struct proved_rule rules[BLOCK_RULES];
};

/* ---- Language runtimes ---- */

enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_HOTSPOT,
    RUNTIME_COUNT
};

enum {
    RUNTIME_LAYOUT_SIZE = 288,
    PENDING_MAX = USER_FRAMES_MAX,
    CHAIN_MAX = 64,
};

/* The function that runs an interpreter's frames, as offsets in its file. */
struct interpreter_loop {
    u32 start, size, cold_start, cold_size; /* set only if the interpreter's frames have no anchors */
    u64 calls_handlers; /* Each of the interpreter's instructions is a function, which jumps to the next. */
};

/* What a walker needs to know of a file or a process. */
struct runtime {
    u16 kind;
    u8 is_interpreter;
    u8 analysis;      /* of a process: its analysis_flags */
    u32 shifted_from; /* code from this offset on is mapped `shift` bytes further than the code before */
    u64 shift;
    struct interpreter_loop loop;
    u64 layout[RUNTIME_LAYOUT_SIZE / 8];
};

/* Where the file's offset 0 would be, given that its code from `offset` on is at `start`. */
static inline u64 runtime_base(const struct runtime *runtime, u64 start, u64 offset)
{
    return start - offset - (offset >= runtime->shifted_from ? runtime->shift : 0);
}

enum {
    TABLE_UNKNOWN = TABLE_OF_JIT
};

/*
 * An interpreter's frames, innermost first, which wait to be placed among the native frames. A word may also be an
 * anchor: an address on the stack, inside the native frame that runs the frames after it.
 */
struct pending_frames {
    struct interpreter_loop loop;
    u64 code_start; /* of a mapping of the interpreter's file */
    u32 table;      /* the interpreter's, or TABLE_UNKNOWN; 0 until the frames have been gathered */
    u16 count, placed;
    u64 words[PENDING_MAX];
};

/* ---- Records in the ring ---- */

enum record_type {
    RECORD_SAMPLE,
    RECORD_CGROUP,
    RECORD_EXEC_PATH,
    RECORD_FILE,
    RECORD_CODE,
    RECORD_TIMER_THROTTLED, /* Its `scratch` is the number of the CPU whose timer the kernel has stopped. */
    /* A late sample comes in these pieces, and then as a RECORD_SAMPLE that ends with STACK_NEEDS_TABLE. */
    RECORD_LATE_STATE,
    RECORD_LATE_RANGES,
    RECORD_LATE_STACK,
    RECORD_LATE_FRAMES, /* with as much of a struct pending_frames as is used */
};

struct record {
    u16 type;
    u16 scratch; /* the scratch area that sent it, by which a late sample's pieces are matched */
    u32 size;    /* of the whole record; a multiple of 8 */
};

enum stack_end {
    STACK_GOES_ON,
    STACK_WHOLE,
    STACK_INCOMPLETE,
    STACK_TRUNCATED,
    STACK_NEEDS_TABLE,
    STACK_NEEDS_RUNTIME, /* never sent: the unwinder asks for a walker with it */
    STACK_AS_BEFORE,     /* No stack is sent. An earlier sample with the same `detail` had it. */
};

/* The kind of bpf/kinds/name.h has the number KIND_ID_NAME. It is never stored, and may differ in the next build. */
#define AS_KIND_ID(NAME, name) KIND_ID_##NAME,
enum kind_id {
    FOR_EACH_KIND(AS_KIND_ID) KIND_ID_COUNT
};

/* These fields decide which stored thread a sample belongs to, and so its labels. */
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
    /*
     * The size of the process's perf map, and its PID in its own namespace. They are set only if the stack has
     * generated code, or is late and so may have.
     */
    u32 map_size, own_pid;
    u32 epoch;
    /* How many frames follow, leaf first. It is 0 if the stack was already sent in this epoch. */
    u16 depth;
    u8 end;
    u8 has_stack;
};

/*
 * A path follows a cgroup_record or a file_record. It is a list of names, leaf first, each with its NUL. An empty name
 * ends it.
 */
struct cgroup_record {
    struct record record;
    u64 id;
};

/* The end of a process's stack follows, from the end of its environment: there lies the path that it gave to exec. */
struct exec_path_record {
    struct record record;
    u64 process; /* its process_key */
    u64 size;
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
    u32 is_in_use; /* The file is on a stack, and not merely mapped. */
};

enum {
    CODE_PARTS = 5,
    CODE_TEXT_MAX = 1024,
    CODE_TABLE_MAX = 32768,
};

/*
 * A note. Its parts follow it: bytes copied from the runtime, from which the daemon works out a function's name and
 * lines. The note of a chain has the chain's frames instead, innermost first.
 */
struct code_record {
    struct record record;
    u64 frame, process;
    u32 generation; /* in which it was sent */
    u32 number;
    u16 sizes[CODE_PARTS];
    u8 widths[CODE_PARTS]; /* bytes for each character of a text; 0 for UTF-8 */
    u8 runtime, form;
    u8 is_cut;         /* The last part was too long, and is cut. */
    u8 is_approximate; /* The runtime does not know the inlining and the line of each instruction. */
    u8 unread_parts;   /* a bit for each part that is only an address */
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
    /* The mappings are not sent, as they are those of this scratch area's previous sample. */
    u64 keeps_ranges;
    u64 switches; /* For a waiting thread, 1 + the number of times that it had left a CPU. Else 0. */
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

/* Every way to lose a sample. The daemon counts the last three, and the kernel side the others. */
#define LOSSES(X)                                                                                                      \
    X(LOST_RING_FULL, "fprofd fell behind")                                                                            \
    X(LOST_TIMER_SKIPPED, LOSS_TIMER_SKIPPED)                                                                          \
    X(LOST_NO_SCRATCH, "too many threads were being sampled at once")                                                  \
    X(LOST_HEAP_MAP_FULL, "too many sampled heap blocks were live")                                                    \
    X(LOST_PROBES_MOVED, "the probes were moving to another thread")                                                   \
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

/* What one tick of a CPU's timer leaves for the next. bpf/kinds/cpu.h uses it. */
struct cpu_timer {
    u64 event; /* the address of the perf event */
    u64 last_due, interval;
    s64 balance;   /* the time that has passed, less the periods that have been counted */
    s64 threshold; /* how far the balance may stray before it is corrected */
    u64 date;      /* the time that the last sample was given */
    u64 was_in_scope;
};

/* These are kept together, because each page that a tick touches costs a miss of the TLB. */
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
    u32 depth;       /* how many names the path has */
    u32 names_at;    /* in `cgroup_names`: leaf first, each with its NUL, and then an empty one */
};

struct settings {
    u64 seed;
    u64 periods[KIND_ID_COUNT]; /* the usual weight of each kind's samples */
    u64 wake_at;                /* The daemon is woken once the ring holds this many bytes. */
    u64 address_mask;           /* removes arm64's pointer signatures */
    u32 cgroup_count;
    u32 family, family_pid, daemon_pid;
    /* The scratch areas are: one for each CPU's timer, one for the daemon's own calls, and then the shared ones. */
    u32 first_shared_scratch, shared_scratch_count;
    u64 late_budget;  /* nanoseconds that a late sample may take */
    s32 v1_hierarchy; /* the cgroup v1 hierarchy that has the units and containers, or 0 */
    struct chosen_cgroup cgroups[CGROUPS_MAX];
    char cgroup_names[CGROUP_NAMES_SIZE];
};

/* What the program `probe` learns, when the daemon runs it on itself at the start. */
struct probe_result {
    u64 pid_namespace;
    u32 pid_level;
    u32 can_walk_mappings;
};
