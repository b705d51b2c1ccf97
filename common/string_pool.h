/* Interns strings: equal text gets one dense id and one copy that never moves. Id 0 is "". A zeroed pool is empty. */
#pragma once

#include "common/buffer.h"
#include "common/id_map.h"
#include "common/vector.h"

struct string_pool {
    VECTOR(const char *) texts;
    struct id_map ids;
    VECTOR(char *) slabs;
    char *free_at;
    size_t free_size;
};

uint32_t string_pool_intern_bytes(struct string_pool *pool, const char *text, size_t length);
/* A copy that lives as long as the pool, without the cost of looking for an equal one. */
const char *string_pool_copy(struct string_pool *pool, const char *text, size_t length);
void string_pool_cleanup(struct string_pool *pool);
#define string_pool_free(pool) string_pool_cleanup(pool)

static inline const char *string_pool_keep(struct string_pool *pool, const char *text)
{
    return string_pool_copy(pool, text, strlen(text));
}

/* Empties the buffer. */
static inline const char *string_pool_take(struct string_pool *pool, struct buffer *text)
{
    const char *copy = string_pool_copy(pool, buffer_text(text), text->count);
    text->count = 0;
    return copy;
}

static inline uint32_t string_pool_intern(struct string_pool *pool, const char *text)
{
    return string_pool_intern_bytes(pool, text, strlen(text));
}

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return id ? pool->texts.at[id - 1] : "";
}
