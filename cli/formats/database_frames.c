#include "cli/formats/database_frames.h"

void frame_cache_cleanup(struct frame_cache *cache)
{
    id_table_cleanup(&cache->locations);
    id_table_cleanup(&cache->functions[0]);
    id_table_cleanup(&cache->functions[1]);
    id_map_free(&cache->places);
    vector_free(&cache->chains);
    vector_free(&cache->scratch);
}

static struct error *group_frame(struct frame_cache *cache, struct frame frame, bool is_inlined, uint64_t offset,
                                 uint32_t *out)
{
    const struct query *query = cache->query;
    struct function function;
    struct module module;
    struct code code = {&function, &module, "", 0, "", is_inlined, 0};
    TRY((query->wants_details ? store_function : store_function_name)(cache->store, frame.function, &function));
    TRY(store_module(cache->store, function.module, &module));
    const struct kind *kind = query->selection.kind;
    cache->profile->coverage.is_approximate |= !strcmp(module.layout, APPROXIMATE_LAYOUT) && kind_interrupts(kind);
    /* Only native code has a file offset. Other code stores a key in that field. */
    code.offset = module.origin == ORIGIN_NATIVE && !(offset & NO_OFFSET) ? offset : 0;
    if (function.file)
        TRY(store_file(cache->store, function.file, &code.definition_file));
    if (query->wants_lines && frame.file) {
        TRY(store_file(cache->store, frame.file, &code.file));
        code.line = frame.line;
    }
    *out = query_frame(query, cache->profile, &code, &cache->scratch);
    return NULL;
}

static struct error *read_chain(struct frame_cache *cache, struct place place, uint32_t *chain)
{
    struct location stored;
    TRY(store_place(cache->store, place, &stored));
    uint64_t offset = cache->query->grouping->uses_offsets && !place.frames ? stored.offset : 0;
    vector_pad(&cache->chains, 1);
    uint32_t start = (uint32_t)cache->chains.count;
    for (const struct frame *frame = stored.frames; frame < stored.frames + stored.frame_count; frame++) {
        bool is_inlined = frame > stored.frames;
        uint32_t uncached = 0;
        uint32_t *id = offset || (cache->query->wants_lines && frame->file)
                           ? &uncached
                           : id_table_slot(&cache->functions[is_inlined], frame->function);
        if (!*id)
            TRY(group_frame(cache, frame_at_place(*frame, place), is_inlined, offset, id));
        vector_push(&cache->chains, {*id, frame->function});
    }
    vector_push(&cache->chains, {0});
    *chain = start;
    return NULL;
}

struct error *frame_cache_chain(struct frame_cache *cache, uint32_t location, uint32_t *chain)
{
    uint32_t *known = id_table_slot(&cache->locations, location);
    if (!*known)
        TRY(read_chain(cache, (struct place){location, 0}, known));
    *chain = *known;
    return NULL;
}

struct error *frame_cache_place(struct frame_cache *cache, struct place place, uint32_t *chain)
{
    uint64_t key = pair_key(place.location, place.frames);
    if ((*chain = id_map_get(&cache->places, key)))
        return NULL;
    TRY(read_chain(cache, place, chain));
    id_map_set(&cache->places, key, *chain);
    return NULL;
}

struct error *frame_cache_last_frame(struct frame_cache *cache, struct place place, uint32_t *frame)
{
    uint32_t chain = 0;
    TRY(read_chain(cache, place, &chain));
    *frame = cache->chains.at[cache->chains.count - 2].frame;
    cache->chains.count = chain;
    return NULL;
}
