#include "schema/read/reader_state.h"

#include <fcntl.h>

#include "schema/migrate/migrate.h"

static struct error *check_file(const char *path)
{
    scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? error_errno("cannot open %s", path) : database_check_header(fd, path);
}

struct error *store_reader_open(const char *path, struct store_reader **out)
{
    TRY(check_file(path));
    scoped(store_reader) struct store_reader *store = xcalloc(1, sizeof(*store));
    TRY(database_open(&store->db, path, SQLITE_OPEN_READONLY));
    sql_script(&store->db, "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY; BEGIN");
    TRY(database_check_format(&store->db));
    migrate_view(&store->db);
    TRY(database_failure(&store->db));
    *out = take(&store);
    return NULL;
}

struct store_reader *store_reader_borrow(const struct database *db)
{
    struct store_reader *store = xcalloc(1, sizeof(*store));
    store->db = (struct database){.sqlite = db->sqlite, .path = xstrdup(db->path)};
    store->is_borrowed = true;
    return store;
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
    free(store);
}
