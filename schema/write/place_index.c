#include "schema/write/place_index.h"

#include "common/hash.h"
#include "schema/format/location_page.h"
#include "schema/format/rows.h"

void place_index_cleanup(struct place_index *index)
{
    vector_free(&index->chains);
    vector_free(&index->names);
    id_table_cleanup(&index->of_location);
    id_table_cleanup(&index->of_function);
    id_table_cleanup(&index->name_of_function);
    id_map_free(&index->inlined);
    id_map_free(&index->name_of_text);
    id_map_free(&index->next_location);
    index->location_count = index->generated_count = 0;
}

struct module_reading {
    struct place_index *index;
    uint64_t hash; /* of the module's origin and name */
    enum origin origin;
};

static uint32_t name_of(const struct module_reading *module, uint32_t function, struct place place)
{
    struct place_index *index = module->index;
    struct database *db = index->source->db;
    uint32_t *name = id_table_slot(&index->name_of_function, function);
    if (*name)
        return *name;
    scoped(rows) sqlite3_stmt *row = rows_select_heads(db, TABLE(FUNCTIONS), "WHERE id = ?", VALUES(INT(function)));
    bool is_whole = rows_next(db, TABLE(FUNCTIONS), row);
    const char *text = is_whole ? column_text(row, 2) : DAMAGED_NAME;
    /* `app+0x1200` may turn out to be another function in each version of `app`. */
    *name = id_map_intern(&index->name_of_text,
                          hash_string(text, module->hash + (is_whole ? column_id(row, 1) * column_id(row, 3) : 0)),
                          (uint32_t)index->names.count);
    if (*name == index->names.count)
        vector_push(&index->names, {place, hides_root(module->origin, text)});
    return *name;
}

static void add_location(const struct module_reading *module, uint32_t id, struct location location)
{
    struct place_index *index = module->index;
    uint32_t outer = 0;
    for (uint32_t i = 0; i < location.frame_count; i++) {
        uint32_t function = location.frames[i].function, fresh = (uint32_t)index->chains.count, chain = 0;
        if (outer) {
            chain = id_map_intern(&index->inlined, pair_key(outer, function), fresh);
        } else {
            uint32_t *known = id_table_slot(&index->of_function, function);
            chain = *known = *known ? *known : fresh;
        }
        if (chain == fresh)
            vector_push(&index->chains, {outer, name_of(module, function, (struct place){id, i + 1}), {id, i + 1}});
        outer = chain;
    }
    *id_table_slot(&index->of_location, id) = outer * 2 + (location.frames[location.frame_count - 1].line != 0);
    index->location_count++;
    index->generated_count += module->origin == ORIGIN_JIT || module->origin == ORIGIN_INTERPRETED;
}

/* Those of its locations that have not been read yet. */
static void read_module(const struct module_reading *module, uint32_t id)
{
    struct place_index *index = module->index;
    struct database *db = index->source->db;
    uint32_t next = id_map_get(&index->next_location, id);
    name_writer_save(index->source, id);
    scoped(location_page) struct location_page page = {0};
    scoped(rows) sqlite3_stmt *rows = rows_select(db, TABLE(LOCATION_PAGES), "WHERE module = ? AND id >= ? ORDER BY id",
                                                  VALUES(INT(id), INT(next / PAGE_LOCATIONS)));
    while (rows_next(db, TABLE(LOCATION_PAGES), rows)) {
        uint32_t first = column_id(rows, 0) * PAGE_LOCATIONS;
        location_page_load(&page, db, rows);
        for (next = next > first ? next : first; next - first < page.entries.count; next++)
            add_location(module, next, location_page_get(&page, next - first));
    }
    if (next)
        id_map_set(&index->next_location, id, next);
}

uint32_t place_index_read(struct place_index *index, uint32_t location)
{
    struct database *db = index->source->db;
    vector_pad(&index->chains, 1);
    vector_pad(&index->names, 1);
    /* Its page may be one that is not written yet. */
    name_writer_save_page(index->source, location / PAGE_LOCATIONS);
    uint32_t module =
        (uint32_t)sql_run(db, "SELECT module FROM location_pages WHERE id = ?", VALUES(INT(location / PAGE_LOCATIONS)));
    scoped(rows) sqlite3_stmt *row = module ? row_find(db, TABLE(MODULES), module) : NULL;
    struct module_reading reading = {index, row ? hash_string(column_text(row, 2), column_id(row, 1)) : module,
                                     row ? column_id(row, 1) : ORIGIN_NATIVE};
    if (module)
        read_module(&reading, module);
    /* Readers will say that it is damaged. */
    if (!id_table_get(&index->of_location, location))
        add_location(&(struct module_reading){index, 0, ORIGIN_NATIVE}, location,
                     (struct location){.frame_count = 1, .frames = &(struct frame){0}});
    return id_table_get(&index->of_location, location);
}
