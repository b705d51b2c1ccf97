/* An index holds nothing that its table lacks, so damage to one need not cost the file. */
#include "schema/write/writer_state.h"

static char *index_after(struct database *db, const char *name)
{
    scoped(rows) sqlite3_stmt *row = sql_start(
        db, "SELECT name FROM sqlite_schema WHERE type = 'index' AND name > ? ORDER BY name", VALUES(TEXT(name)));
    return sql_next(db, row) ? xstrdup(column_text(row, 0)) : NULL;
}

/*
 * SQLite cannot free the pages of a tree that it cannot walk. So they are left where they are, and the index gets the
 * empty tree of a table that is made for the purpose.
 */
#define ABANDON_TREE                                                                                                   \
    "CREATE TABLE spare (key PRIMARY KEY) WITHOUT ROWID; PRAGMA writable_schema = ON;"                                 \
    "UPDATE sqlite_schema SET rootpage = (SELECT rootpage FROM sqlite_schema WHERE name = 'spare') WHERE name = %Q;"   \
    "DELETE FROM sqlite_schema WHERE name = 'spare'; PRAGMA writable_schema = RESET;"

/* Each is a commit of its own, so that the WAL holds one at a time. */
static struct error *rebuild_index(struct store_writer *store, const char *name, bool abandons_tree)
{
    char *sql = abandons_tree ? sqlite3_mprintf(ABANDON_TREE "REINDEX main.\"%w\"", name, name)
                              : sqlite3_mprintf("REINDEX main.\"%w\"", name);
    store->db.is_damaged = false;
    sql_script(store_transaction(store), sql);
    sqlite3_free(sql);
    /* Damage may have made two rows equal. Their unique index then stays as it is. */
    bool has_duplicates = sqlite3_errcode(store->db.sqlite) == SQLITE_CONSTRAINT;
    scoped(error) struct error *error = store_commit(store);
    return has_duplicates ? NULL : take(&error);
}

/* By id: 1 + the kind's place in sample_kinds. A damaged index is no failure here. */
static void read_kinds_from_index(struct database *db, struct id_map *out)
{
    scoped(rows) sqlite3_stmt *rows = sql_start(db, "SELECT id, name FROM kinds ORDER BY name", NULL);
    while (sql_next(db, rows)) {
        const struct sample_kind *kind = sample_kind_named(column_text(rows, 1));
        if (kind)
            id_map_set(out, column_id(rows, 0), 1 + (uint32_t)(kind - sample_kinds));
    }
    error_free(database_failure(db));
}

/* All samples of a kind hang on its row, and the old index may have had the only good copy of its name. */
static struct error *mend_kinds(struct store_writer *store, const struct id_map *indexed)
{
    struct database *db = store_transaction(store);
    id_map_each (slot, indexed) {
        const struct sample_kind *kind = &sample_kinds[slot->id - 1];
        scoped(rows) sqlite3_stmt *whole = row_find(db, TABLE(KINDS), (int64_t)slot->key);
        if (!whole && !sql_run(db, "SELECT 1 FROM kinds WHERE name = ?", VALUES(TEXT(kind->name))))
            row_put(db, TABLE(KINDS),
                    VALUES(INT(slot->key), TEXT(kind->name), TEXT(kind->unit), INT(0), INT(kind->lasts),
                           INT(kind->is_negative)));
    }
    return store_commit(store);
}

struct error *store_rebuild_indexes(struct store_writer *store)
{
    struct database *db = &store->db;
    TRY(store_writer_check_header(store));
    scoped(id_map) struct id_map kinds = {0};
    read_kinds_from_index(db, &kinds);
    for (scoped(memory) char *name = index_after(db, ""); name;) {
        scoped(error) struct error *error = rebuild_index(store, name, false);
        TRY(error && error->code == STORE_DAMAGED ? rebuild_index(store, name, true) : take(&error));
        scoped(memory) char *done = name;
        name = index_after(db, done);
    }
    return mend_kinds(store, &kinds);
}
