/* Sections that may be compressed. libelf's own inflating is slower, and knows zstd only from version 0.189. */
#pragma once

#include "daemon/binary/elf/cached_bytes.h"
#include "daemon/binary/elf/elf_file.h"

enum {
    INFLATED_SIZE_MAX = 512 << 20 /* of a file's sections together */
};

/* Empty if it cannot be read. What is inflated comes off the allowance, and the caller frees it. */
struct reader debug_section_load(const struct elf_file *file, const char *name, size_t *allowance, void **inflated);
/* The same, but a large section is inflated into the cache if it can be, and next time is found there. */
struct reader debug_section_load_cached(const struct elf_file *file, const char *name, size_t *allowance,
                                        void **inflated, const struct cache_files *cache, struct cached_bytes *cached);
/* How many have come out empty for lack of memory. */
uint64_t debug_section_shortages(void);
bool debug_section_exists(const struct elf_file *file, const char *name);
