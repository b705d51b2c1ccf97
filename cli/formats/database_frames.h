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
    struct id_table locations; /* their chains */
    struct id_map places;      /* likewise */
    VECTOR(struct chain_link) chains;
    struct id_table functions[2]; /* the frame, not inlined and inlined, where lines do not matter */
    struct buffer scratch;
};

void frame_cache_cleanup(struct frame_cache *cache);

/* A location's chain is where its frames start in `chains`, outermost first and ended by 0. No chain is 0. */
struct error *frame_cache_chain(struct frame_cache *cache, uint32_t location, uint32_t *chain);

struct error *frame_cache_place(struct frame_cache *cache, struct place place, uint32_t *chain);

struct error *frame_cache_last_frame(struct frame_cache *cache, struct place place, uint32_t *frame);

/* 0 if the location has not been read. Asked for many in a row, their cache misses overlap. */
static inline uint32_t frame_cache_peek(const struct frame_cache *cache, uint32_t location)
{
    uint32_t chain = id_table_get(&cache->locations, location);
    if (chain)
        __builtin_prefetch(&cache->chains.at[chain]);
    return chain;
}
