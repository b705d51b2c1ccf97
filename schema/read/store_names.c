/* Reads the rows that blocks refer to, each once. */
#include "schema/read/reader_state.h"

/* The cached row with that id, after `load` has put it there if need be; NULL after a failure. */
#define CACHED(store, cache, id, load)                                                                                 \
    ({                                                                                                                 \
        uint32_t place_ = id_map_get(&(store)->cache.place, id);                                                       \
        __typeof__(*(store)->cache.rows.at) row_;                                                                      \
        if (!place_ && load(store, id, &row_)) {                                                                       \
            vector_push(&(store)->cache.rows, row_);                                                                   \
            place_ = (uint32_t)(store)->cache.rows.count;                                                              \
            id_map_set(&(store)->cache.place, id, place_);                                                             \
        }                                                                                                              \
        place_ ? &(store)->cache.rows.at[place_ - 1] : NULL;                                                           \
    })

#define DEFINE_GETTER(name, type, cache, load)                                                                         \
    struct error *name(struct store_reader *store, uint32_t id, __typeof__(type) *out)                                 \
    {                                                                                                                  \
        const __typeof__(type) *row = CACHED(store, cache, id, load);                                                  \
        if (!row)                                                                                                      \
            return database_failure(&store->db);                                                                       \
        *out = *row;                                                                                                   \
        return NULL;                                                                                                   \
    }

static sqlite3_stmt *find_row(struct store_reader *store, const char *what, uint32_t id, const char *sql)
{
    scoped(rows) sqlite3_stmt *row = sql_start(&store->db, sql, VALUES(INT(id)));
    if (sql_next(&store->db, row))
        return take(&row);
    database_fail_damaged(&store->db, what, id);
    return NULL;
}

/* For text that seldom repeats. */
static const char *copied_text(struct store_reader *store, sqlite3_stmt *row, int column)
{
    struct reader text = column_blob(row, column);
    return string_pool_copy(&store->strings, (const char *)text.at, reader_left(&text));
}

static bool load_page(struct store_reader *store, uint32_t id, struct location_page *out)
{
    scoped(rows) sqlite3_stmt *row =
        find_row(store, "location page", id, "SELECT module, data FROM location_pages WHERE id = ?");
    if (!row)
        return false;
    *out = (struct location_page){.module = column_id(row, 0)};
    if (location_page_load(out, &store->db, id, column_blob(row, 1)))
        return true;
    location_page_cleanup(out);
    return false;
}

struct error *store_location(struct store_reader *store, uint32_t id, struct location *out)
{
    const struct location_page *page = CACHED(store, pages, id / PAGE_LOCATIONS, load_page);
    if (page && id % PAGE_LOCATIONS < page->entries.count) {
        *out = location_page_get(page, id % PAGE_LOCATIONS);
        return NULL;
    }
    database_fail_damaged(&store->db, "location", id);
    return database_failure(&store->db);
}

struct error *store_place(struct store_reader *store, struct place place, struct location *out)
{
    TRY(store_location(store, place.location, out));
    if (place.frames && place.frames < out->frame_count)
        out->frame_count = place.frames;
    return NULL;
}

/* Only names: the other texts are several times as long, and few views show them. */
static void load_function_names(struct store_reader *store, uint32_t first, uint32_t count)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db, "SELECT id, module, name, unnamed FROM functions WHERE id >= ?1 AND id < ?1 + ?2",
                  VALUES(INT(first), INT(count)));
    while (sql_next(&store->db, rows)) {
        uint32_t fresh = (uint32_t)store->function_names.rows.count + 1;
        if (id_map_intern(&store->function_names.place, column_id(rows, 0), fresh) == fresh)
            vector_push(&store->function_names.rows,
                        {copied_text(store, rows, 2), column_id(rows, 1), column_id(rows, 3)});
    }
}

/* A seek costs as much as several steps, so where a query wants some neighbours, it gets them all. */
struct error *store_function_name(struct store_reader *store, uint32_t id, struct function *out)
{
    enum {
        NEIGHBOURS = 64,
        SEEKS_MAX = 3
    };
    if (!id_map_get(&store->function_names.place, id)) {
        uint32_t seeks = id_map_get(&store->function_seeks, id / NEIGHBOURS) + 1;
        id_map_set(&store->function_seeks, id / NEIGHBOURS, seeks);
        if (seeks > SEEKS_MAX)
            load_function_names(store, id - id % NEIGHBOURS, NEIGHBOURS);
        else
            load_function_names(store, id, 1);
    }
    uint32_t place = id_map_get(&store->function_names.place, id);
    if (!place) {
        database_fail_damaged(&store->db, "function", id);
        return database_failure(&store->db);
    }
    const struct function_name *found = &store->function_names.rows.at[place - 1];
    *out = (struct function){found->name, "", "", "", .module = found->module, .is_unnamed = found->is_unnamed};
    return NULL;
}

static bool load_function(struct store_reader *store, uint32_t id, struct function *out)
{
    scoped(rows) sqlite3_stmt *row = find_row(
        store, "function", id,
        "SELECT name, instance, linkage_name, namespace, module, file, line, unnamed FROM functions WHERE id = ?");
    if (row)
        *out = (struct function){copied_text(store, row, 0), copied_text(store, row, 1), copied_text(store, row, 2),
                                 copied_text(store, row, 3), column_id(row, 4),          column_id(row, 5),
                                 column_id(row, 6),          column_id(row, 7)};
    return row;
}
DEFINE_GETTER(store_function, struct function, functions, load_function)

static bool load_module(struct store_reader *store, uint32_t id, struct module *out)
{
    scoped(rows) sqlite3_stmt *row = find_row(store, "module", id,
                                              "SELECT origin, name, path, build_id, content_hash, layout FROM modules "
                                              "WHERE id = ? AND origin BETWEEN 0 AND 4");
    if (row)
        *out = (struct module){column_id(row, 0),        kept_text(store, row, 1),        kept_text(store, row, 2),
                               kept_text(store, row, 3), (uint64_t)column_number(row, 4), kept_text(store, row, 5)};
    return row;
}
DEFINE_GETTER(store_module, struct module, modules, load_module)

static bool load_file(struct store_reader *store, uint32_t id, const char **out)
{
    *out = "";
    if (!id)
        return true;
    scoped(rows) sqlite3_stmt *row = find_row(store, "file", id, "SELECT path FROM files WHERE id = ?");
    if (row)
        *out = copied_text(store, row, 0);
    return row;
}
DEFINE_GETTER(store_file, const char *, files, load_file)

static bool load_labels(struct store_reader *store, uint32_t id, struct thread *out)
{
    scoped(rows) sqlite3_stmt *row =
        find_row(store, "label set", id, "SELECT program, uid, user, cgroup, unit, container FROM labels WHERE id = ?");
    if (row)
        *out = (struct thread){.program = kept_text(store, row, 0),
                               column_id(row, 1),
                               kept_text(store, row, 2),
                               kept_text(store, row, 3),
                               kept_text(store, row, 4),
                               kept_text(store, row, 5)};
    return row;
}

static bool load_thread(struct store_reader *store, uint32_t id, struct thread *out)
{
    scoped(rows) sqlite3_stmt *row =
        find_row(store, "thread", id, "SELECT process, tid, name, labels FROM threads WHERE id = ?");
    const struct thread *labels = row ? CACHED(store, labels, column_id(row, 3), load_labels) : NULL;
    if (!labels)
        return false;
    *out = *labels;
    out->process = column_id(row, 0);
    out->tid = column_id(row, 1);
    out->name = kept_text(store, row, 2);
    return true;
}
DEFINE_GETTER(store_thread, struct thread, threads, load_thread)

static bool load_process(struct store_reader *store, uint32_t id, struct process *out)
{
    scoped(rows) sqlite3_stmt *row = find_row(store, "process", id,
                                              "SELECT host, boot_id, pid, started, exec, brief FROM processes JOIN "
                                              "boots ON boots.id = boot WHERE processes.id = ?");
    if (row)
        *out = (struct process){kept_text(store, row, 0), kept_text(store, row, 1), column_id(row, 2),
                                column_number(row, 3),    column_id(row, 4),        column_id(row, 5)};
    return row;
}
DEFINE_GETTER(store_process, struct process, processes, load_process)

struct error *store_list_modules(struct store_reader *store, enum origin origin, struct ids *out)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db, "SELECT id FROM modules WHERE origin = ?", VALUES(INT(origin)));
    while (sql_next(&store->db, rows))
        vector_push(out, column_id(rows, 0));
    return database_failure(&store->db);
}

struct error *store_list_locations(struct store_reader *store, uint32_t module, struct ids *out)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db, "SELECT id, count FROM location_pages WHERE module = ?", VALUES(INT(module)));
    while (sql_next(&store->db, rows))
        for (uint32_t place = 0; place < column_id(rows, 1) && place < PAGE_LOCATIONS; place++)
            vector_push(out, column_id(rows, 0) * PAGE_LOCATIONS + place);
    return database_failure(&store->db);
}

struct error *store_list_ambiguous_pages(struct store_reader *store, struct id_map *out)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(&store->db,
                  "SELECT id FROM location_pages WHERE module IN (SELECT id FROM modules WHERE renamed OR name IN"
                  " (SELECT name FROM modules GROUP BY name HAVING count(*) > 1))",
                  NULL);
    while (sql_next(&store->db, rows))
        id_map_set(out, column_id(rows, 0), 1);
    return database_failure(&store->db);
}

struct error *store_owner(struct store_reader *store, uint32_t thread, struct owner *out)
{
    TRY(store_thread(store, thread, &out->thread));
    return store_process(store, out->thread.process, &out->process);
}
