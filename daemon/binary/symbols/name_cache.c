#include "daemon/binary/symbols/name_cache.h"

#include "common/hash.h"
#include "daemon/binary/symbols/demangle_languages.h"

static const char *keep(struct name_cache *cache, const void *text, size_t length)
{
    cache->text_size += length;
    return string_pool_copy(&cache->texts, text, length);
}

static struct cached_name split(struct name_cache *cache, const char *stem, enum name_style style)
{
    struct name_parts *parts = &cache->parts;
    (style == NAME_GO ? name_split_go : style == NAME_SPELLED ? name_split_scopes : demangle)(stem, parts);
    if (style != NAME_GO)
        demangle_languages(parts);
    bool was_mangled = (style == NAME_SYMBOL || style == NAME_PLT) && strcmp(buffer_text(&parts->name), stem) != 0;
    if (!strcmp(buffer_text(&parts->name), buffer_text(&parts->instance)))
        parts->instance.count = 0;
    if (style == NAME_PLT) {
        buffer_printf(&parts->name, "@plt");
        if (parts->instance.count)
            buffer_printf(&parts->instance, "@plt");
    }
    return (struct cached_name){
        .name = keep(cache, parts->name.at, parts->name.count),
        .instance = keep(cache, parts->instance.at, parts->instance.count),
        .linkage_name = was_mangled ? stem : "",
        .namespace_name = keep(cache, parts->name.at, parts->namespace_length),
    };
}

void name_cache_fill(struct name_cache *cache, const char *symbol, enum name_style style, struct source_frame *frame)
{
    bool has_suffixes = style == NAME_SYMBOL || style == NAME_PLT;
    size_t length = has_suffixes ? symbol_stem_length(symbol) : strnlen(symbol, SYMBOL_LENGTH_MAX);
    uint32_t id = id_map_intern(&cache->ids, hash_bytes(symbol, length, style), (uint32_t)cache->names.count + 1);
    if (id > cache->names.count)
        vector_push(&cache->names, split(cache, keep(cache, symbol, length), style));
    const struct cached_name *cached = &cache->names.at[id - 1];
    frame->name = cached->name;
    frame->instance = cached->instance;
    frame->linkage_name = cached->linkage_name;
    frame->namespace_name = cached->namespace_name;
}

void name_cache_trim(struct name_cache *cache, size_t size)
{
    if (cache->text_size > size)
        name_cache_cleanup(cache);
}

void name_cache_cleanup(struct name_cache *cache)
{
    vector_free(&cache->names);
    id_map_free(&cache->ids);
    string_pool_free(&cache->texts);
    name_parts_cleanup(&cache->parts);
    cache->text_size = 0;
}
