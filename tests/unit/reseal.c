/* reseal PATH: makes every checksum of a database right again, after a test has edited its rows. */
#include "schema/format/block_rows.h"
#include "schema/format/rows.h"
#include "schema/migrate/migration.h"
#include "schema/write/writer_state.h"

static void reseal_blocks(struct database *db)
{
    scoped(vector) struct buffer summary = {0}, data = {0};
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db, "SELECT " BLOCK_ROW_COLUMNS ", summary, data FROM blocks NOT INDEXED", NULL);
    while (sql_next(db, rows)) {
        struct block_row row = block_row_of(rows);
        struct buffer *blobs[] = {&summary, &data};
        struct reader first = column_blob(rows, BLOCK_ROW_COLUMN_COUNT);
        if (block_unseal(&row, &first))
            continue;
        for (int i = 0; i < 2; i++) {
            struct reader old = column_blob(rows, BLOCK_ROW_COLUMN_COUNT + i);
            blobs[i]->count = 0;
            buffer_append(blobs[i], old.at, reader_left(&old) - sizeof(uint32_t));
            block_seal(&row, blobs[i]);
        }
        sql_run(db, "UPDATE blocks SET summary = ?, data = ? WHERE id = ?",
                VALUES(BLOB(&summary), BLOB(&data), INT(row.entry.id)));
    }
}

static struct error *reseal(const char *path)
{
    scoped(store_writer) struct store_writer *store = NULL;
    TRY(store_writer_open(path, &store));
    struct database *db = store_transaction(store);
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++) {
        table_run(db, table, "UPDATE %s SET checksum = ?", VALUES(INT(NO_CHECKSUM)));
        migration_add_task(db, table->name);
    }
    reseal_blocks(db);
    migration_add_task(db, "slots");
    for (migrate_view(db); db->is_migrating && !db->failure; migrate_view(db))
        migrate_step(db, 1 << 30);
    return store_commit(store);
}

int main(int argc, char **argv)
{
    return error_report(argc == 2 ? reseal(argv[1]) : error_new("usage: reseal PATH"));
}
