/* Splits each symbol into its names once. A zeroed cache is empty. */
#pragma once

#include "common/string_pool.h"
#include "daemon/binary/symbols/demangle.h"
#include "daemon/binary/symbols/symbolizer.h"

enum name_style {
    NAME_SYMBOL,  /* C, or a mangled name */
    NAME_PLT,     /* the symbol that a stub jumps to */
    NAME_SPELLED, /* see demangle_spelled */
    NAME_GO,
};

struct cached_name {
    const char *name, *instance, *linkage_name, *namespace_name;
};

struct name_cache {
    VECTOR(struct cached_name) names;
    struct id_map ids;
    struct string_pool texts;
    size_t text_size;
    struct name_parts parts;
};

/* Sets the frame's four names, which are valid until the cache is trimmed. */
void name_cache_fill(struct name_cache *cache, const char *symbol, enum name_style style, struct source_frame *frame);
/* Empties the cache if its texts take more than `size` bytes. */
void name_cache_trim(struct name_cache *cache, size_t size);
void name_cache_cleanup(struct name_cache *cache);
