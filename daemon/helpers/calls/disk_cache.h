/*
 * The folder beside the database in which the workers keep unwind tables and unpacked debug sections, so that a file is
 * paid for once. fprofd only makes, finds and deletes its files, and never reads one. Any of them may be deleted at any
 * time.
 */
#pragma once

#include "daemon/binary/elf/cached_bytes.h"

struct disk_cache {
    char *folder;
    uint64_t size_max; /* 0 if there is no cache */
    uint64_t release;  /* stands for the worker's build, whose successor may lay its bytes out otherwise */
};

/* It takes its part out of `max_size`, which leaves the rest for the database. A small allowance is left whole. */
void disk_cache_init(struct disk_cache *cache, const char *database, uint64_t *max_size);
void disk_cache_cleanup(struct disk_cache *cache);

/* One binary's part of a cache. A crafted binary chooses its keys, so it must not reach another's files. */
struct cache_shelf {
    const struct disk_cache *cache; /* or NULL */
    uint64_t binary;
};

/* The shelf must outlive the result. */
struct cache_files cache_shelf_files(const struct cache_shelf *shelf);
