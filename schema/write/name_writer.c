#include "schema/write/name_writer.h"

#include "common/hash.h"
#include "schema/format/location_page.h"
#include "schema/format/rows.h"

#define MODULE_IDLE_MAX (10 * MINUTE)

enum {
    FUNCTION_BYTES = 56, /* beside its texts: its row, its index entry and its sums in each tier */
    LOCATION_BYTES = 20,
};

struct module_names {
    uint32_t module;
    bool was_used;
    int64_t last_used;
    struct id_map location_of_offset, provisional;
    struct id_map function_of_hash;
    bool has_functions;
    uint32_t next_location; /* a multiple of the page size if every page is full */
    uint32_t highest_page;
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
        rows_select(db, TABLE(LOCATION_PAGES), "WHERE module = ? ORDER BY id", VALUES(INT(known->module)));
    while (rows_next(db, TABLE(LOCATION_PAGES), rows)) {
        location_page_load(&known->page, db, rows);
        known->highest_page = known->page.id;
        uint32_t id = known->page.id * PAGE_LOCATIONS;
        vector_each (entry, &known->page.entries)
            index_location(known, entry->offset, id++, entry->is_provisional);
        if (id % PAGE_LOCATIONS)
            known->next_location = id;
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
    scoped(rows) sqlite3_stmt *rows = rows_select(db, TABLE(FUNCTIONS), "WHERE module = ?", VALUES(INT(known->module)));
    while (rows_next(db, TABLE(FUNCTIONS), rows)) {
        struct function function = {column_text(rows, 2), column_text(rows, 4), column_text(rows, 5),
                                    .file = column_id(rows, 7), .line = column_id(rows, 8)};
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
    id = row_add(names->db, TABLE(FUNCTIONS),
                 VALUES(INT(function->module), TEXT(function->name), INT(function->is_unnamed),
                        TEXT(function->instance), TEXT(function->linkage_name), TEXT(function->namespace_name),
                        INT(function->file), INT(function->line)));
    names->added_bytes += (int64_t)(FUNCTION_BYTES + strlen(function->name) + strlen(function->instance) +
                                    strlen(function->linkage_name) + strlen(function->namespace_name));
    if (id)
        id_map_set(&known->function_of_hash, hash, id);
    return id;
}

uint32_t name_writer_find_location(struct name_writer *names, uint32_t module, uint64_t offset)
{
    return id_map_get(&module_names(names, module)->location_of_offset, offset);
}

size_t name_writer_count_locations(struct name_writer *names, uint32_t module)
{
    return module_names(names, module)->location_of_offset.count;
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
    row_put(db, TABLE(LOCATION_PAGES),
            VALUES(INT(known->page.id), INT(known->module), INT(known->page.entries.count), BLOB(&bytes)));
    known->page_changed = false;
}

/* False if it is damaged. */
static bool turn_to_page(struct database *db, struct module_names *known, uint32_t id)
{
    if (known->page.id != id) {
        save_page(db, known);
        scoped(rows) sqlite3_stmt *row = row_find(db, TABLE(LOCATION_PAGES), id);
        if (!row)
            return false;
        location_page_load(&known->page, db, row);
    }
    return known->page.entries.count;
}

/* From then on a name may have several places in summaries, and those from before `time` may lack functions. */
static void mark_renamed(struct name_writer *names, uint32_t module, int64_t time)
{
    names->has_renamed = true;
    sql_run(names->db, "UPDATE modules SET renamed = ?1 WHERE id = ?2 AND renamed < ?1",
            VALUES(INT(time), INT(module)));
}

/* Also turns to its page. */
static uint32_t new_location(struct name_writer *names, struct module_names *known)
{
    names->location_count++;
    names->added_bytes += LOCATION_BYTES;
    if (known->next_location % PAGE_LOCATIONS && turn_to_page(names->db, known, known->next_location / PAGE_LOCATIONS))
        return known->next_location++;
    save_page(names->db, known);
    known->page.id = row_new_id(names->db, TABLE(LOCATION_PAGES));
    known->page.entries.count = known->page.frames.count = 0;
    /* Ids have started again, so a name's first place may no longer be its lowest. */
    if (known->page.id < known->highest_page)
        mark_renamed(names, known->module, 1);
    else
        known->highest_page = known->page.id;
    known->next_location = known->page.id * PAGE_LOCATIONS;
    return known->next_location++;
}

static bool has_same_frames(struct location a, const struct location *b)
{
    return a.frame_count == b->frame_count && !memcmp(a.frames, b->frames, a.frame_count * sizeof(*a.frames));
}

uint32_t name_writer_set_location(struct name_writer *names, const struct location *location)
{
    struct module_names *known = module_names(names, location->module);
    uint32_t id = id_map_get(&known->location_of_offset, location->offset);
    if (id && turn_to_page(names->db, known, id / PAGE_LOCATIONS) && id % PAGE_LOCATIONS < known->page.entries.count) {
        struct location stored = location_page_get(&known->page, id % PAGE_LOCATIONS);
        if (!has_same_frames(stored, location))
            mark_renamed(names, known->module,
                         sql_run(names->db, "SELECT max(until) FROM runs", NULL) % (INT64_MAX / 2) + FINE_SLOT);
        else if (stored.is_provisional == location->is_provisional)
            return id;
    } else {
        id = new_location(names, known);
    }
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

void name_writer_save_page(struct name_writer *names, uint32_t page)
{
    vector_each (known, &names->modules)
        if ((*known)->page.id == page)
            save_page(names->db, *known);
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
