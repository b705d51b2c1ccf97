/* Reads a module's `layout`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct code_segment {
    uint64_t offset, size;
    uint64_t address; /* as linked */
};

/* False if no segment holds that offset in the file. */
static inline bool layout_find(const char *layout, uint64_t offset, struct code_segment *out)
{
    for (char *rest = (char *)layout; strchr(rest, '@');) {
        uint64_t start = strtoul(rest, &rest, 16), size = strtoul(rest + 1, &rest, 16);
        uint64_t address = *rest ? strtoul(rest + 1, &rest, 16) : 0;
        if (offset - start < size) {
            *out = (struct code_segment){start, size, address};
            return true;
        }
    }
    return false;
}
