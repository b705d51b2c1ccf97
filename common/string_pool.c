#include "common/string_pool.h"

#include <sys/param.h>

#include "common/hash.h"

enum {
    SLAB_SIZE = 32 * 1024
};

const char *string_pool_copy(struct string_pool *pool, const char *text, size_t length)
{
    if (!length)
        return "";
    if (length >= pool->free_size) {
        pool->free_size = MAX(length + 1, SLAB_SIZE);
        pool->free_at = xrealloc(NULL, pool->free_size, 1);
        vector_push(&pool->slabs, pool->free_at);
    }
    char *copy = memcpy(pool->free_at, text, length);
    copy[length] = 0;
    pool->free_at += length + 1;
    pool->free_size -= length + 1;
    return copy;
}

uint32_t string_pool_intern_bytes(struct string_pool *pool, const char *text, size_t length)
{
    length = length ? strnlen(text, length) : 0;
    if (!length)
        return 0;
    uint32_t fresh = (uint32_t)pool->texts.count + 1;
    /* Texts whose hashes collide take the next key. */
    for (uint64_t key = hash_bytes(text, length, 0);; key++) {
        uint32_t id = id_map_intern(&pool->ids, key, fresh);
        if (id == fresh) {
            vector_push(&pool->texts, string_pool_copy(pool, text, length));
            return id;
        }
        const char *known = string_pool_text(pool, id);
        if (!strncmp(known, text, length) && !known[length])
            return id;
    }
}

void string_pool_cleanup(struct string_pool *pool)
{
    vector_each (slab, &pool->slabs)
        free(*slab);
    vector_free(&pool->slabs);
    vector_free(&pool->texts);
    id_map_free(&pool->ids);
    *pool = (struct string_pool){0};
}
