#include "schema/write/place_index.h"

#include "common/hash.h"
#include "schema/format/location_page.h"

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
    index->location_count = 0;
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
    scoped(rows) sqlite3_stmt *row =
        sql_start(db, "SELECT name, unnamed * module FROM functions WHERE id = ?", VALUES(INT(function)));
    if (!sql_next(db, row)) {
        database_fail_damaged(db, "function", function);
        return 0;
    }
    const char *text = column_text(row, 0);
    /* `app+0x1200` may turn out to be another function in each version of `app`. */
    *name = id_map_intern(&index->name_of_text, hash_string(text, module->hash + column_id(row, 1)),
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
}

/* Those of its locations that have not been read yet. */
static void read_module(const struct module_reading *module, uint32_t id)
{
    struct place_index *index = module->index;
    struct database *db = index->source->db;
    uint32_t next = id_map_get(&index->next_location, id);
    name_writer_save(index->source, id);
    scoped(location_page) struct location_page page = {0};
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT id, data FROM location_pages WHERE module = ? AND id >= ? ORDER BY id",
                  VALUES(INT(id), INT(next / PAGE_LOCATIONS)));
    while (sql_next(db, rows)) {
        uint32_t first = column_id(rows, 0) * PAGE_LOCATIONS;
        location_page_load(&page, db, column_id(rows, 0), column_blob(rows, 1));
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
    scoped(rows) sqlite3_stmt *row = sql_start(db,
                                               "SELECT module, origin, name FROM location_pages JOIN modules ON "
                                               "modules.id = module WHERE location_pages.id = ?",
                                               VALUES(INT(location / PAGE_LOCATIONS)));
    if (sql_next(db, row))
        read_module(
            &(struct module_reading){index, hash_string(column_text(row, 2), column_id(row, 1)), column_id(row, 1)},
            column_id(row, 0));
    uint32_t entry = id_table_get(&index->of_location, location);
    if (!entry)
        database_fail_damaged(db, "location", location);
    return entry;
}
