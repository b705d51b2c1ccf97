/* The writer's functions and locations. Indexes in memory, for the modules in use, stand in for costly ones on disk. */
#pragma once

#include "schema/format/database.h"
#include "schema/model/model.h"

struct module_names;

struct name_writer {
    struct database *db;
    VECTOR(struct module_names *) modules;
    struct id_map place_of_module;
    size_t location_count; /* of those modules */
    int64_t added_bytes;   /* about what all new names have taken on disk */
    bool has_renamed;
};

uint32_t name_writer_add_function(struct name_writer *names, const struct function *function);
uint32_t name_writer_find_location(struct name_writer *names, uint32_t module, uint64_t offset);
size_t name_writer_count_locations(struct name_writer *names, uint32_t module);
void name_writer_list_provisional(struct name_writer *names, uint32_t module, struct offsets *out);
uint32_t name_writer_set_location(struct name_writer *names, const struct location *location);
void name_writer_save(struct name_writer *names, uint32_t module);
void name_writer_save_page(struct name_writer *names, uint32_t page);
/* Writes the pages that changed, and lets go of idle modules. */
void name_writer_flush(struct name_writer *names);
/* Forgets everything, written or not. */
void name_writer_reset(struct name_writer *names);
