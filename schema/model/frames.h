/* Code: modules, functions and the locations in them. Unknown text is "". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/vector.h"

/* These numbers are stored. */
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
/* Stands for frames that are missing within a stack. Where those are native ones, it is their module too. */
#define MISSING_FRAMES "[gap]"
#define UNKNOWN_FUNCTION "[unknown]"
/* In place of the functions that a JIT has inlined, if its tables of those read wrongly. */
#define UNRECOGNISED_INLINING "[unrecognised inlining]"
/* In place of the frames whose names their program had no more room for. */
#define TOO_MANY_NAMES "[too many names]"
/* In place of a name whose row in the database is damaged. */
#define DAMAGED_NAME "[damaged]"
#define UNKNOWN_MODULE "[unknown]"
#define KERNEL_MODULE "[kernel]"
#define JIT_MODULE "[jit]"

static inline bool hides_root(enum origin origin, const char *function)
{
    return origin == ORIGIN_MARKER && strcmp(function, MARKER_SMALL_CALLS) != 0;
}

/* The `layout` of the code of a JVM that records its inlining and lines only at calls and safepoints. */
#define APPROXIMATE_LAYOUT "approximate"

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
