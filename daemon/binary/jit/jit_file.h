/* How to say which of a JIT's files is meant, and which code in it. */
#pragma once

#include <stdint.h>

enum jit_format {
    PERF_MAP,
    JITDUMP,
    JIT_FORMATS
};

enum {
    PERF_MAP_SIZE_MAX = 128 << 20,
    JITDUMP_SIZE_MAX = 1 << 30,
    CODE_NAME_MAX = 1024
};

/* Times are on the clock that the process dates its jitdump records by. */
struct jit_file {
    uint64_t process; /* any number that tells it from the others */
    enum jit_format format;
    int64_t process_start;
    int64_t clock_offset; /* of that clock from the reader's CLOCK_MONOTONIC */
};

/* An address in a sample. Addresses are reused, so each format has a way to say when that was. */
struct jit_address {
    uint64_t address;
    int64_t time;                   /* for a jitdump file */
    uint32_t least_size, most_size; /* for a perf map, whose size was between these */
};
