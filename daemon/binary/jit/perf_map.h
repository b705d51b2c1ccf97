/* A perf map: lines of `START SIZE name`, in hexadecimal, with no times. */
#pragma once

#include "daemon/binary/jit/code_map.h"

extern const struct code_format perf_map_format;

/* The name of the code at an address, while the file's size was between these. False if it is not certain. */
bool perf_map_name(const struct code_map *map, int fd, uint64_t address, uint32_t least_size, uint32_t most_size,
                   struct buffer *name);
