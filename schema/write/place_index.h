/*
 * What the writer knows of each location: its chain of functions, and their names. A module is read in the order of its
 * locations, so a name always gets the same place, its first. Readers can therefore add up sums without reading names.
 */
#pragma once

#include "common/id_table.h"
#include "schema/format/block.h"
#include "schema/write/name_writer.h"

/* A chain of function instances. Chains and names count from 1. */
struct chain {
    uint32_t outer; /* the same without its last function, or 0 */
    uint32_t name;
    struct place place;
};

/* `flat` counts a name once a sample, whichever overloads the sample has. */
struct known_name {
    struct place place;
    bool hides_root;
};

struct place_index {
    struct name_writer *source;
    VECTOR(struct chain) chains;
    VECTOR(struct known_name) names;
    struct id_table of_location; /* twice its chain, plus 1 if it has a line */
    struct id_table of_function; /* the chain of that function alone */
    struct id_table name_of_function;
    struct id_map inlined, name_of_text;
    struct id_map next_location; /* by module */
    size_t location_count;
    size_t generated_count; /* those of them that a runtime made */
};

/* Leaves it empty and usable. */
void place_index_cleanup(struct place_index *index);
/* A location that cannot be read gets the chain of `[damaged]`. */
uint32_t place_index_read(struct place_index *index, uint32_t location);

static inline uint32_t place_index_entry(struct place_index *index, uint32_t location)
{
    uint32_t entry = id_table_get(&index->of_location, location);
    return entry ? entry : place_index_read(index, location);
}

static inline uint32_t place_index_chain(struct place_index *index, struct place place)
{
    uint32_t chain = place_index_entry(index, place.location) / 2;
    while (place.frames && index->chains.at[chain].place.frames > place.frames)
        chain = index->chains.at[chain].outer;
    return chain;
}

static inline bool place_index_has_line(struct place_index *index, struct place place)
{
    return !place.frames && place_index_entry(index, place.location) % 2;
}
