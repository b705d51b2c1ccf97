/* Turns a database's locations into a profile's frames, reading each location and function once. */
#pragma once

#include "cli/analysis/query.h"
#include "common/id_table.h"
#include "schema/read/store_reader.h"

struct chain_link {
    uint32_t frame, function;
};

struct frame_cache {
    struct store_reader *store;
    const struct query *query;
    struct profile *profile;
    struct id_table locations; /* the chain of each location */
    struct id_map places;      /* the chain of each place */
    VECTOR(struct chain_link) chains;
    struct id_table functions[2]; /* each function's frame, not inlined and inlined, if lines do not matter */
    struct buffer scratch;
};

void frame_cache_cleanup(struct frame_cache *cache);

/*
 * A chain is a run of frames in `chains`, outermost first and ended by 0. This gives the index at which the location's
 * chain starts, which is never 0.
 */
struct error *frame_cache_chain(struct frame_cache *cache, uint32_t location, uint32_t *chain);

struct error *frame_cache_place(struct frame_cache *cache, struct place place, uint32_t *chain);

struct error *frame_cache_last_frame(struct frame_cache *cache, struct place place, uint32_t *frame);

/*
 * The location's chain, or 0 if it has not been read. It prefetches the chain, so that the cache misses of many calls
 * in a row overlap.
 */
static inline uint32_t frame_cache_peek(const struct frame_cache *cache, uint32_t location)
{
    uint32_t chain = id_table_get(&cache->locations, location);
    if (chain)
        __builtin_prefetch(&cache->chains.at[chain]);
    return chain;
}
