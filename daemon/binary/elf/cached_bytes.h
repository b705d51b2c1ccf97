/*
 * Bytes that took long to work out from a file, kept on disk for the next time. They are mapped, so only the pages in
 * use take memory. A checksum follows them, which a crash or a damaged disk leaves wrong.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The sandbox can open nothing, so it asks for each file of the cache. A zeroed one has none. */
struct cache_files {
    /* With a size, a new file of that many bytes to write; with 0, the one that is there. -1 if there is none. */
    int (*open)(void *context, uint64_t key, size_t size);
    void *context;
};

struct cached_bytes {
    uint8_t *at; /* NULL if there are none */
    size_t size;
    uint64_t key;
};

/* The key must stand for all that the bytes depend on. */
bool cached_bytes_find(const struct cache_files *files, uint64_t key, struct cached_bytes *out);
/* The caller fills them in, and then seals them. */
bool cached_bytes_create(const struct cache_files *files, uint64_t key, size_t size, struct cached_bytes *out);
void cached_bytes_seal(struct cached_bytes *bytes);
/* Gives back their memory until they are read again. */
void cached_bytes_rest(const struct cached_bytes *bytes);
void cached_bytes_cleanup(struct cached_bytes *bytes);
