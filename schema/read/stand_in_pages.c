#include "schema/read/stand_in_pages.h"

#include <sys/param.h>

enum {
    HEADER_PAGE_COUNT_AT = 28 /* with 0 there, SQLite goes by the file's size */
};

static int read_file(sqlite3_file *file, void *out, int size, sqlite3_int64 offset)
{
    const struct stand_in_pages *pages = (const struct stand_in_pages *)file->pMethods;
    int result = pages->tree.methods->xRead(file, out, size, offset);
    uint32_t page_size = pages->tree.page_size, number = (uint32_t)(offset / page_size + 1);
    bool is_page = size == (int)page_size && offset % page_size == 0;
    if (is_page && id_map_get(&pages->schema_pages, number))
        memcpy(out, pages->empty + offset, (size_t)size);
    else if (offset < HEADER_SIZE)
        memcpy(out, pages->empty + offset, (size_t)MIN(size, HEADER_SIZE - offset));
    else if (is_page)
        page_tree_mend(&pages->tree, number, out);
    return result;
}

static void list_schema_pages(struct stand_in_pages *pages, struct database *db)
{
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT pageno FROM dbstat WHERE name NOT IN (SELECT name FROM sqlite_schema)", NULL);
    while (sql_next(db, rows))
        id_map_set(&pages->schema_pages, column_id(rows, 0), 1);
}

static struct error *make_empty(struct stand_in_pages *pages, int version, bool with_schema)
{
    struct database db = {.path = xstrdup("an empty database")};
    sqlite3_open(":memory:", &db.sqlite);
    database_create_tables(&db, version);
    if (with_schema)
        list_schema_pages(pages, &db);
    pages->tree.page_size = (uint32_t)sql_run(&db, "PRAGMA page_size", NULL);
    if (!db.failure && !(pages->empty = sqlite3_serialize(db.sqlite, "main", &(sqlite3_int64){0}, 0)))
        database_fail(&db, error_new("out of memory"));
    struct error *error = database_failure(&db);
    database_close(&db);
    return error;
}

struct error *stand_in_pages_attach(struct stand_in_pages *pages, sqlite3 *sqlite, int version, bool with_schema)
{
    TRY(make_empty(pages, version, with_schema));
    memset(pages->empty + HEADER_PAGE_COUNT_AT, 0, sizeof(uint32_t));
    sqlite3_file *file = database_file(sqlite);
    pages->tree.file = file;
    pages->tree.methods = file->pMethods;
    page_tree_read(&pages->tree);
    pages->methods = *file->pMethods;
    pages->methods.xRead = read_file;
    file->pMethods = &pages->methods;
    return NULL;
}

void stand_in_pages_cleanup(struct stand_in_pages *pages)
{
    sqlite3_free(pages->empty);
    id_map_free(&pages->schema_pages);
    page_tree_cleanup(&pages->tree);
}
