#include "schema/read/reader_state.h"

#include <fcntl.h>

#include "schema/migrate/migrate.h"

static struct error *check_file(const char *path)
{
    scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? error_errno("cannot open %s", path) : database_check_header(fd, path);
}

static struct error *check_format(struct database *db)
{
    TRY(database_check_format(db));
    migrate_view(db);
    return database_failure(db);
}

struct error *store_reader_open(const char *path, struct store_reader **out)
{
    TRY(check_file(path));
    scoped(store_reader) struct store_reader *store = xcalloc(1, sizeof(*store));
    TRY(database_open(&store->db, path, SQLITE_OPEN_READONLY));
    sql_script(&store->db, "PRAGMA cache_size = -256; BEGIN");
    TRY(check_format(&store->db));
    *out = take(&store);
    return NULL;
}

struct store_reader *store_reader_borrow(struct database *db)
{
    struct store_reader *store = xcalloc(1, sizeof(*store));
    store->db = (struct database){db->sqlite, xstrdup(db->path), .is_migrating = db->is_migrating, .is_writer = true,
                                  .lender = db};
    store->is_borrowed = true;
    return store;
}

struct error *store_reader_attach(sqlite3 *sqlite, struct store_reader **out)
{
    const char *path = sqlite3_db_filename(sqlite, "main");
    scoped(store_reader) struct store_reader *store = xcalloc(1, sizeof(*store));
    store->db = (struct database){sqlite, .path = xstrdup(path && *path ? path : ":memory:")};
    store->is_borrowed = true;
    TRY(check_format(&store->db));
    *out = take(&store);
    return NULL;
}

size_t store_damage_count(const struct store_reader *store)
{
    return store->db.damage.texts.count;
}

#define ROW_CACHE_FREE(cache) (vector_free(&(cache)->rows), id_map_free(&(cache)->place))

void store_reader_close(struct store_reader *store)
{
    if (store->is_borrowed)
        store->db.sqlite = NULL;
    database_close(&store->db);
    string_pool_free(&store->strings);
    vector_each (page, &store->pages.rows)
        location_page_cleanup(page);
    ROW_CACHE_FREE(&store->pages);
    ROW_CACHE_FREE(&store->functions);
    ROW_CACHE_FREE(&store->function_names);
    id_map_free(&store->function_seeks);
    ROW_CACHE_FREE(&store->modules);
    ROW_CACHE_FREE(&store->files);
    ROW_CACHE_FREE(&store->threads);
    ROW_CACHE_FREE(&store->labels);
    ROW_CACHE_FREE(&store->processes);
    ROW_CACHE_FREE(&store->boots);
    ROW_CACHE_FREE(&store->interned_owners);
    vector_free(&store->kinds);
    id_map_free(&store->renamed_pages);
    free(store);
}
