/* Turns a database's locations into a profile's frames, reading each location and function once. */
#pragma once

#include "cli/analysis/grouping.h"
#include "cli/formats/id_table.h"
#include "schema/store_reader.h"

struct frame_cache {
    struct store_reader *store;
    const struct grouping *grouping;
    struct profile *profile;
    struct id_table locations; /* 1 + where the location's chain starts */
    VECTOR(uint32_t) chains;
    struct id_table functions; /* the frame, where lines do not matter */
    struct buffer scratch;
};

void frame_cache_cleanup(struct frame_cache *cache);
struct error *frame_cache_fill(struct frame_cache *cache, uint32_t location, uint32_t *slot);

/* The location's frames, outermost first and ended by 0. Valid until the next call. */
static inline struct error *frame_cache_chain(struct frame_cache *cache, uint32_t location, const uint32_t **out)
{
    uint32_t *slot = id_table_slot(&cache->locations, location);
    if (!*slot)
        TRY(frame_cache_fill(cache, location, slot));
    *out = &cache->chains.at[*slot - 1];
    return NULL;
}
