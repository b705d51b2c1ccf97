/*
 * A jitdump file: a header, then binary records with times, for code that is loaded or moved and for its lines.
 * Linux describes it in tools/perf/Documentation/jitdump-specification.txt. A zeroed one is empty.
 */
#pragma once

#include "daemon/binary/jit/code_map.h"

struct jitdump {
    struct code_map map; /* first: the format's reader is given this */
    struct jitdump_progress {
        uint64_t oldest, newest; /* times of the records of code */
        uint64_t lines_for;      /* the code that the last record of lines describes */
        uint32_t lines_at;       /* 0 if there has been code since */
        uint32_t records;
        bool has_own_clock;
        bool is_at_end; /* all that is in the file has been understood */
    } read;
};

extern const struct code_format jitdump_format;

/* Between these sizes, the file had the records up to a time. */
struct jitdump_moment {
    uint32_t least_size, most_size;
};

/* On CLOCK_MONOTONIC. Records with times outside the process's life go by another clock, and tell nothing. */
struct jitdump_moment jitdump_moment(const struct jitdump *dump, int fd, int64_t time, int64_t process_start,
                                     int64_t now);
/* The code's name, as jit_frames.h spells it. False if it is not certain. */
bool jitdump_name(const struct jitdump *dump, int fd, uint64_t address, struct jitdump_moment moment,
                  struct buffer *name);
