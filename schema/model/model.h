/* The nouns of a profile, as the store's writer takes them and its reader gives them. Unknown text is "". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"
#include "common/vector.h"

#define DEFAULT_DATABASE "/var/lib/fprof/fprof.db"
#define DATABASE_GROUP "fprof"

struct window {
    int64_t since, until; /* since <= time < until */
};
#define ALL_TIME ((struct window){INT64_MIN, INT64_MAX})
#define NO_TIME ((struct window){INT64_MAX, INT64_MIN})

/* The least that holds both. */
static inline struct window window_join(struct window a, struct window b)
{
    return (struct window){a.since < b.since ? a.since : b.since, a.until > b.until ? a.until : b.until};
}

/* since >= until if they share no time. */
static inline struct window window_overlap(struct window a, struct window b)
{
    return (struct window){a.since > b.since ? a.since : b.since, a.until < b.until ? a.until : b.until};
}

/* The numbers of these enums are stored. */
enum sample_kind {
    KIND_CPU = 0,    /* weighs nanoseconds */
    KIND_OFFCPU = 1, /* likewise; it lasts that long from its time, and ends within its slot */
    KIND_FAULTS = 2, /* weighs bytes, as do the next */
    KIND_ALLOC = 3,
    KIND_FREE = 4, /* at the time of the free, with all else as the allocation had it */
};
#define KIND_BIT(kind) (1U << (kind))
#define ALL_KINDS (~0U)
#define KIND_NAMES "cpu", "offcpu", "faults", "alloc", "free"

enum tier {
    TIER_FINE = 0,
    TIER_MINUTE = 1,
    TIER_TEN_MINUTES = 2,
    TIER_HOUR = 3,
    TIER_DAY = 4,
    TIER_COUNT,
};

#define FINE_SLOT (10 * SECOND)
/* A process that lives for less is brief, and coarse tiers merge it with its like. */
#define BRIEF_LIFE MINUTE

static inline int64_t tier_slot(enum tier tier)
{
    static const int64_t lengths[TIER_COUNT] = {FINE_SLOT, MINUTE, 10 * MINUTE, HOUR, DAY};
    return lengths[tier];
}

static inline int64_t slot_floor(int64_t time, enum tier tier)
{
    int64_t length = tier_slot(tier);
    return time - (time % length + length) % length;
}

/* The blocks of one slot whose ids are from `first` to `last`. */
struct block_range {
    enum tier tier;
    int64_t slot_start, first, last;
};

enum origin {
    ORIGIN_NATIVE = 0,
    ORIGIN_KERNEL = 1,
    ORIGIN_JIT = 2,
    ORIGIN_INTERPRETED = 3,
    ORIGIN_MARKER = 4, /* not code: a frame that says something about its stack */
};

/* The functions of ORIGIN_MARKER. Each stands at the root of a stack whose real root is missing. */
#define MARKER_INCOMPLETE "[incomplete]"
#define MARKER_TRUNCATED "[truncated]"
/* This one is a leaf, for the light callees that a coarse tier has folded. */
#define MARKER_SMALL_CALLS "[small calls]"
/* The leaf of a wait's stack says why the thread was off the CPU. */
#define WAIT_MODULE "[scheduler]"
#define WAIT_SLEEPING "[sleeping]"
#define WAIT_DISK "[disk wait]"
#define WAIT_STOPPED "[stopped]"
#define WAIT_RUNNABLE "[waiting for a CPU]"
/* The function of generated code that has no name. */
#define UNNAMED_JIT "[jit]"
#define UNKNOWN_FUNCTION "[unknown]"
#define UNKNOWN_MODULE "[unknown]"
#define KERNEL_MODULE "[kernel]"
#define JIT_MODULE "[jit]"

static inline bool hides_root(enum origin origin, const char *function)
{
    return origin == ORIGIN_MARKER && strcmp(function, MARKER_SMALL_CALLS) != 0;
}

struct module {
    enum origin origin;
    const char *name; /* `libc.so.6`, `[kernel]`; "" for the markers */
    const char *path;
    const char *build_id;
    uint64_t content_hash; /* 0 if the file could not be read */
    const char *layout;    /* `OFFSET+SIZE@ADDRESS` for each segment of code, in hexadecimal */
};

struct function {
    const char *name;     /* qualified, without parameters or template arguments */
    const char *instance; /* with them; "" if that is the name */
    const char *linkage_name;
    const char *namespace_name;
    uint32_t module;
    uint32_t file, line; /* of its definition; 0 if unknown */
    bool is_unnamed;     /* `module+0xSTART` */
};

/* One step of a location's inline chain. */
struct frame {
    uint32_t function;
    uint32_t file, line; /* 0 if unknown */
};

/* Set in the offset of a native location that is known only by its frames. */
#define NO_OFFSET (UINT64_C(1) << 63)

struct location {
    uint32_t module;
    uint32_t frame_count;       /* at least 1 */
    const struct frame *frames; /* outermost first; all but the first are inlined */
    uint64_t offset;            /* in a native module's file */
    bool is_provisional;        /* its file was out of reach, so it is named again when that is back */
};

struct offsets {
    VECTOR_FIELDS(uint64_t);
};

/* One program run by one PID: an exec starts another process with the same PID and start. */
struct process {
    const char *host;
    const char *boot_id;
    uint32_t pid;
    int64_t started; /* since boot; with the boot and the PID, it tells a reused PID from an exec */
    uint32_t exec;   /* grows with each exec */
    bool is_brief;
};

/* With PID 0, the `exec` of the process that stands for the brief ones in coarse tiers. */
#define BRIEF_PROCESSES UINT32_MAX

/* A thread while its labels stay the same. */
struct thread {
    uint32_t process;
    uint32_t tid;
    const char *name;
    const char *program; /* the name of the process */
    uint32_t uid;
    const char *user;
    const char *cgroup;
    const char *unit;
    const char *container;
};

/* Whose a sample is. */
struct owner {
    struct thread thread;
    struct process process;
};

struct tally {
    uint64_t count; /* of samples */
    int64_t weight;
};

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->count += more.count;
    /* A damaged file's weights may wrap. */
    sum->weight = (int64_t)((uint64_t)sum->weight + (uint64_t)more.weight);
}

static inline void tally_subtract(struct tally *sum, struct tally less)
{
    sum->count -= less.count;
    sum->weight = (int64_t)((uint64_t)sum->weight - (uint64_t)less.weight);
}

/* The one reason for a loss that is no sign of trouble, as any hypervisor causes it now and then. */
#define LOSS_TIMER_SKIPPED "the timer skipped its turn"

/* The CPU time of all that was sampled in a stretch of time. */
struct cpu_account {
    struct window window;
    int64_t period;
    int64_t stored, lost; /* by the samples */
    int64_t used;         /* by the kernel's own account */
    int64_t stolen;       /* by the hypervisor, from the whole machine */
    int64_t wakeups;      /* the most of `used` that may be wake-ups and interrupts, which the timer misses */
    bool is_lower_bound;  /* `used` may leave out some processes */
};

struct sample {
    int64_t time; /* since 1970, to 0.1 ms */
    int64_t weight;
    uint32_t thread;
    uint32_t stack; /* within its block */
    uint64_t count; /* 1, unless the block is coarse or it stands for several allocations */
};
