#include "cli/formats/database_frames.h"

void frame_cache_cleanup(struct frame_cache *cache)
{
    id_table_cleanup(&cache->locations);
    id_table_cleanup(&cache->functions);
    vector_free(&cache->chains);
    vector_free(&cache->scratch);
}

static struct error *group_frame(struct frame_cache *cache, struct frame frame, uint32_t *out)
{
    struct function function;
    struct module module;
    struct code code = {.function = &function, .module = &module, .file = ""};
    TRY(store_function_name(cache->store, frame.function, &function));
    TRY(store_module(cache->store, function.module, &module));
    if (cache->grouping->uses_lines && frame.file) {
        TRY(store_file(cache->store, frame.file, &code.file));
        code.line = frame.line;
    }
    cache->scratch.count = 0;
    *out = profile_frame_id(cache->profile, cache->grouping->frame_of(&code, &cache->scratch));
    return NULL;
}

static struct error *read_chain(struct frame_cache *cache, uint32_t location, uint32_t *chain)
{
    struct location stored;
    TRY(store_location(cache->store, location, &stored));
    vector_pad(&cache->chains, 1);
    uint32_t start = (uint32_t)cache->chains.count;
    for (const struct frame *frame = stored.frames; frame < stored.frames + stored.frame_count; frame++) {
        uint32_t uncached = 0;
        uint32_t *id = cache->grouping->uses_lines ? &uncached : id_table_slot(&cache->functions, frame->function);
        if (!*id)
            TRY(group_frame(cache, *frame, id));
        vector_push(&cache->chains, *id);
    }
    vector_push(&cache->chains, 0);
    *chain = start;
    return NULL;
}

struct error *frame_cache_chain(struct frame_cache *cache, uint32_t location, uint32_t *chain)
{
    uint32_t *known = id_table_slot(&cache->locations, location);
    if (!*known)
        TRY(read_chain(cache, location, known));
    *chain = *known;
    return NULL;
}
