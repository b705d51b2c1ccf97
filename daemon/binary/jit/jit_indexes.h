/* The indexes of all processes' perf maps and jitdump files, within one limit of memory. They hold no descriptors. */
#pragma once

#include "daemon/binary/jit/jitdump.h"

struct jit_index {
    struct jit_file file;
    struct jitdump dump; /* a perf map uses only its map */
    bool is_busy;        /* its process has samples that wait for their names */
    uint64_t last_use;
    /* Of the last address that was named. A sample's frames come together, and share it. */
    struct jitdump_moment moment;
    int64_t moment_time;
};

struct jit_indexes {
    size_t memory_max;
    VECTOR(struct jit_index *) all;
    uint64_t uses;
};

/* Drops the indexes of processes that are not keys of `known`. Those of `busy` are the last to lose their room. */
void jit_indexes_keep(struct jit_indexes *indexes, const struct id_map *known, const struct id_map *busy);
/* Reads what the file has gained. Its index is valid until the next call of either function. */
struct jit_index *jit_indexes_refresh(struct jit_indexes *indexes, const struct jit_file *file, int fd);

/* The code's name, as jit_frames.h spells it. False if it is not certain. */
bool jit_index_name(struct jit_index *index, int fd, const struct jit_address *code, struct buffer *name);
/* Whether a limit has cost it some records. */
bool jit_index_is_partial(const struct jit_index *index);
