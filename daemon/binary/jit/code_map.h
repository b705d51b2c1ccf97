/*
 * An index of a file to which a JIT appends a record for each piece of code that it writes. A later record takes
 * addresses over from an earlier one, so every question says how long the file was. A zeroed map is empty.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/id_map.h"
#include "daemon/binary/jit/jit_file.h"

enum {
    CODE_READ_SIZE = 64 << 10
};

/* One for each page that a record's code touches. Names stay in the file. */
struct code_entry {
    uint64_t start;
    uint32_t size;
    uint32_t at;      /* it is in force once the file is longer than this */
    uint32_t name_at; /* 0 if the code has left */
    uint32_t earlier; /* 1 + the place of the page's entry before, or 0 */
};

struct code_map {
    VECTOR(struct code_entry) entries;
    struct id_map latest_in_page;
    struct code_entry unfinished; /* the last record, if it has no end yet */
    uint32_t read_size;           /* whole records only */
    uint32_t forgotten;           /* how many of the oldest entries are gone */
    uint64_t tail_hash;           /* of the last bytes read, to notice a file that was written anew */
};

struct code_format {
    uint32_t size_max;
    /* Adds some records from `read_size` on. False once there is no whole one left, or no room. */
    bool (*read_some)(struct code_map *map, int fd, size_t memory_max);
};

/* Has no size, and so names nothing, if the range is absurd. */
struct code_entry code_entry_of(uint64_t start, uint64_t size, uint32_t at, uint32_t name_at);
void code_map_add(struct code_map *map, struct code_entry entry);
size_t code_map_memory(const struct code_map *map);
/* Whether the map stays within so many bytes all the while that any one record is added. */
bool code_map_has_room(const struct code_map *map, size_t memory_max);
/* False once it has read as much as any file may make it. */
bool code_map_may_read_on(const struct code_map *map, const struct code_format *format);
/* Reads what has been added. False if it stopped for lack of room. */
bool code_map_refresh(struct code_map *map, const struct code_format *format, int fd, size_t memory_max);
/* The code that only those records name has no name from then on. */
void code_map_forget_older_half(struct code_map *map);

/*
 * The entry for an address at a moment when the file's size was between these, or else the first that came later.
 * NULL if there is none, or it is not certain.
 */
const struct code_entry *code_map_find(const struct code_map *map, uint64_t address, uint32_t least_size,
                                       uint32_t most_size);
void code_map_cleanup(struct code_map *map);
