/*
 * A perf map: lines of `START SIZE name`, in hexadecimal, that a JIT appends as it writes code. A later line takes
 * addresses over from an earlier one, so every question says how long the file was. A zeroed map is empty.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/id_map.h"

enum {
    PERF_MAP_SIZE_MAX = 128 << 20
};

/* One for each page that a line's code touches. Names stay in the file. */
struct perf_map_entry {
    uint64_t start;
    uint32_t size;
    uint32_t name_at;
    uint32_t earlier; /* 1 + the place of the page's entry before, or 0 */
};

struct perf_map {
    VECTOR(struct perf_map_entry) entries;
    struct id_map latest_in_page;
    struct perf_map_entry unfinished; /* the last line, if it has no end yet */
    uint32_t read_size;               /* whole lines only */
    uint32_t forgotten;               /* how many of the oldest entries are gone */
    uint64_t tail_hash;               /* of the last bytes read, to notice a file that was written anew */
};

/* Reads what has been added. False if it stopped because the map has `entries_max` entries. */
bool perf_map_refresh(struct perf_map *map, int fd, size_t entries_max);
/* The code that only those lines name has no name from then on. */
void perf_map_forget_older_half(struct perf_map *map);

/* The name of the code at an address, at a moment when the file's size was between these. False if it is not certain.
 */
bool perf_map_name(const struct perf_map *map, int fd, uint64_t address, uint32_t least_size, uint32_t most_size,
                   struct buffer *name);
void perf_map_cleanup(struct perf_map *map);
