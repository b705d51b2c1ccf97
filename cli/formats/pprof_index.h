/* Where the parts of a pprof file are. They may come in any order, and refer to each other by ID. */
#pragma once

#include "common/error.h"
#include "common/id_map.h"
#include "common/reader.h"
#include "common/string_pool.h"

struct pprof_entry {
    uint64_t id;
    struct reader message;
};

/* The messages of one type. */
struct pprof_table {
    VECTOR_FIELDS(struct pprof_entry);
    struct id_map positions; /* 1 + the position of each whose ID is not that */
};

struct pprof_type {
    uint64_t name, unit;
};

struct pprof_index {
    VECTOR(struct reader) strings;
    VECTOR(const char *) texts; /* of the strings that were asked for */
    struct string_pool copies;
    VECTOR(struct pprof_type) sample_types;
    struct pprof_table mappings, locations, functions;
    uint64_t default_type, period_unit;
    int64_t time, duration, period;
    bool is_damaged; /* something was asked for that is not there */
};

#define PPROF_DAMAGED "it looks like pprof, but is damaged or cut off, or is other protobuf such as OTLP; copy it again"

struct error *pprof_index_build(struct pprof_index *index, struct reader file);
void pprof_index_cleanup(struct pprof_index *index);

/* Cut at SYMBOL_LENGTH_MAX. */
const char *pprof_text(struct pprof_index *index, uint64_t id);

/* 1 + the position of the ID, or 0. Most writers count from 1. */
static inline uint32_t pprof_find(const struct pprof_table *table, uint64_t id)
{
    return id - 1 < table->count && (!table->positions.count || table->at[id - 1].id == id)
               ? (uint32_t)id
               : id_map_get(&table->positions, id);
}

/* The message's plain numbers, as protobuf_read_numbers gives them. Returns as pprof_find does. */
uint32_t pprof_read_entry(struct pprof_index *index, const struct pprof_table *table, uint64_t id, uint64_t *out,
                          size_t count);
