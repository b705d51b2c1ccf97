#include "schema/write/name_writer.h"

#include "common/hash.h"
#include "schema/format/location_page.h"

#define MODULE_IDLE_MAX (10 * MINUTE)

struct module_names {
    uint32_t module;
    bool was_used;
    int64_t last_used;
    struct id_map location_of_offset, provisional;
    struct id_map function_of_hash;
    bool has_functions;
    uint32_t next_location; /* a multiple of the page size once the last page is full */
    struct location_page page;
    bool page_changed;
};

static void module_names_free(struct module_names *known)
{
    id_map_free(&known->location_of_offset);
    id_map_free(&known->provisional);
    id_map_free(&known->function_of_hash);
    location_page_cleanup(&known->page);
    free(known);
}

static void index_location(struct module_names *known, uint64_t offset, uint32_t id, bool is_provisional)
{
    id_map_set(&known->location_of_offset, offset, id);
    if (is_provisional)
        id_map_set(&known->provisional, offset, id);
    else
        id_map_remove(&known->provisional, offset);
}

static void load_locations(struct database *db, struct module_names *known)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT id, data FROM location_pages WHERE module = ? ORDER BY id", VALUES(INT(known->module)));
    while (sql_next(db, rows)) {
        location_page_load(&known->page, db, column_id(rows, 0), column_blob(rows, 1));
        known->next_location = known->page.id * PAGE_LOCATIONS;
        vector_each (entry, &known->page.entries)
            index_location(known, entry->offset, known->next_location++, entry->is_provisional);
    }
}

static struct module_names *module_names(struct name_writer *names, uint32_t module)
{
    uint32_t place = id_map_intern(&names->place_of_module, module, (uint32_t)names->modules.count + 1);
    if (place > names->modules.count) {
        struct module_names *fresh = xcalloc(1, sizeof(*fresh));
        fresh->module = fresh->page.module = module;
        load_locations(names->db, fresh);
        vector_push(&names->modules, fresh);
        names->location_count += fresh->location_of_offset.count;
    }
    names->modules.at[place - 1]->was_used = true;
    return names->modules.at[place - 1];
}

static uint64_t function_hash(const struct function *function)
{
    uint64_t hash = hash_string(function->name, pair_key(function->file, function->line));
    return hash_string(function->linkage_name, hash_string(function->instance, hash));
}

static void load_functions(struct database *db, struct module_names *known)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT id, name, instance, linkage_name, file, line FROM functions WHERE module = ?",
                  VALUES(INT(known->module)));
    while (sql_next(db, rows)) {
        struct function function = {column_text(rows, 1), column_text(rows, 2), column_text(rows, 3),
                                    .file = column_id(rows, 4), .line = column_id(rows, 5)};
        id_map_set(&known->function_of_hash, function_hash(&function), column_id(rows, 0));
    }
    known->has_functions = true;
}

uint32_t name_writer_add_function(struct name_writer *names, const struct function *function)
{
    struct module_names *known = module_names(names, function->module);
    if (!known->has_functions)
        load_functions(names->db, known);
    uint64_t hash = function_hash(function);
    uint32_t id = id_map_get(&known->function_of_hash, hash);
    if (id)
        return id;
    id = (uint32_t)sql_insert(names->db, "INSERT INTO functions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                              VALUES(INT(function->module), TEXT(function->name), TEXT(function->instance),
                                     TEXT(function->linkage_name), TEXT(function->namespace_name), INT(function->file),
                                     INT(function->line), INT(function->is_unnamed)));
    if (id)
        id_map_set(&known->function_of_hash, hash, id);
    return id;
}

uint32_t name_writer_find_location(struct name_writer *names, uint32_t module, uint64_t offset)
{
    return id_map_get(&module_names(names, module)->location_of_offset, offset);
}

void name_writer_list_provisional(struct name_writer *names, uint32_t module, struct offsets *out)
{
    const struct id_map *provisional = &module_names(names, module)->provisional;
    id_map_each (slot, provisional)
        vector_push(out, slot->key);
}

static void save_page(struct database *db, struct module_names *known)
{
    if (!known->page_changed)
        return;
    scoped(vector) struct buffer bytes = {0};
    location_page_encode(&known->page, &bytes);
    sql_run(db, "UPDATE location_pages SET count = ?, data = ? WHERE id = ?",
            VALUES(INT(known->page.entries.count), BLOB(&bytes), INT(known->page.id)));
    known->page_changed = false;
}

static void turn_to_page(struct database *db, struct module_names *known, uint32_t id)
{
    if (known->page.id == id)
        return;
    save_page(db, known);
    scoped(rows) sqlite3_stmt *row = sql_start(db, "SELECT id, data FROM location_pages WHERE id = ?", VALUES(INT(id)));
    if (sql_next(db, row))
        location_page_load(&known->page, db, column_id(row, 0), column_blob(row, 1));
    else
        database_fail_damaged(db, "location page", id);
}

static uint32_t next_location(struct database *db, struct module_names *known)
{
    if (known->next_location % PAGE_LOCATIONS == 0) {
        int64_t page =
            sql_insert(db, "INSERT INTO location_pages VALUES (NULL, ?, 0, x'')", VALUES(INT(known->module)));
        if (page >= UINT32_MAX / PAGE_LOCATIONS)
            database_fail(db, error_new("%s has no location ids left; start a new database", db->path));
        known->next_location = (uint32_t)page * PAGE_LOCATIONS;
    }
    return known->next_location++;
}

uint32_t name_writer_set_location(struct name_writer *names, const struct location *location)
{
    struct module_names *known = module_names(names, location->module);
    uint32_t id = id_map_get(&known->location_of_offset, location->offset);
    if (id) {
        names->has_renamed = true;
        sql_run(names->db, "UPDATE modules SET renamed = (SELECT coalesce(max(until), 0) + ? FROM runs) WHERE id = ?",
                VALUES(INT(FINE_SLOT), INT(known->module)));
    } else {
        id = next_location(names->db, known);
        names->location_count++;
    }
    turn_to_page(names->db, known, id / PAGE_LOCATIONS);
    if (names->db->failure)
        return 0;
    location_page_set(&known->page, id % PAGE_LOCATIONS, location);
    known->page_changed = true;
    index_location(known, location->offset, id, location->is_provisional);
    return id;
}

void name_writer_save(struct name_writer *names, uint32_t module)
{
    uint32_t place = id_map_get(&names->place_of_module, module);
    if (place)
        save_page(names->db, names->modules.at[place - 1]);
}

void name_writer_flush(struct name_writer *names)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    uint32_t kept = 0;
    id_map_clear(&names->place_of_module);
    vector_each (item, &names->modules) {
        struct module_names *known = *item;
        save_page(names->db, known);
        if (known->was_used)
            known->last_used = now;
        known->was_used = false;
        if (now - known->last_used > MODULE_IDLE_MAX) {
            names->location_count -= known->location_of_offset.count;
            module_names_free(known);
            continue;
        }
        names->modules.at[kept++] = known;
        id_map_set(&names->place_of_module, known->module, kept);
    }
    names->modules.count = kept;
}

void name_writer_reset(struct name_writer *names)
{
    vector_each (known, &names->modules)
        module_names_free(*known);
    vector_free(&names->modules);
    id_map_free(&names->place_of_module);
    names->location_count = 0;
}
