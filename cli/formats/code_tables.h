/*
 * The strings, mappings, functions and locations that pprof and OTLP both keep in tables. An entry is added when it is
 * first used, so the cost follows the stacks that are written and not the whole profile. An id is 1 + an index in its
 * table, and 0 means none.
 */
#pragma once

#include "cli/analysis/profile.h"
#include "common/buffer.h"
#include "common/id_table.h"

/* A segment of code, at the address that it was linked for. */
struct table_mapping {
    uint64_t start, limit, offset;
    uint32_t file, build_id;
};

struct table_function {
    uint32_t name, system_name, file, start_line;
};

struct table_line {
    uint32_t function, number;
};

struct table_location {
    uint64_t address;
    uint32_t mapping;
    uint32_t first_line, line_count; /* innermost first */
};

struct code_tables {
    const struct profile *profile;
    uint32_t depth_max; /* if set, a stack with more locations keeps its leaf end, under MARKER_TRUNCATED */
    /* All else starts zeroed. */
    uint32_t truncated; /* that marker's location */
    struct string_pool strings;
    VECTOR(struct table_mapping) mappings;
    VECTOR(struct table_function) functions;
    VECTOR(struct table_location) locations;
    VECTOR(struct table_line) lines;
    struct id_map mapping_ids, function_ids, location_ids;
    struct id_table frame_locations, node_locations;
    struct buffer scratch;
};

void code_tables_cleanup(struct code_tables *tables);

/* The id of the text, which is first made plain UTF-8. The id of "" is 0. */
uint32_t code_tables_string(struct code_tables *tables, const char *text);
/* A location with only the frame's address and mapping. The mapping is added if it is new. */
struct table_location code_tables_locate(struct code_tables *tables, const struct profile_frame *frame);
/* Appends the ids of the locations of the stack that ends at a node, leaf first, as a packed list. */
void code_tables_put_stack(struct code_tables *tables, uint32_t node, uint32_t group, struct buffer *out);
/* Writes every string, from "" on, as a repeated field. */
void code_tables_put_strings(const struct code_tables *tables, unsigned field, struct buffer *out);
/* Writes a ValueType, which the two formats number alike. */
void code_tables_put_type(struct code_tables *tables, unsigned field, const char *type, const char *unit,
                          struct buffer *out);
/* Writes a location's lines, which the two formats also number alike. */
void code_tables_put_lines(const struct code_tables *tables, const struct table_location *location, unsigned field,
                           struct buffer *out);
