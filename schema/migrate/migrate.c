#include "schema/format/rows.h"
#include "schema/migrate/migration.h"

enum {
    ROW_BYTES = 256 /* about, for a row that has no blob */
};

/* By the version that each starts from. */
static const struct migration *const migrations[FORMAT_VERSION] = {[1] = &migration_from_1};

/* database_check_format has seen to it that this is from 1 to FORMAT_VERSION. */
static int64_t version_of(struct database *db)
{
    return sql_run(db, "PRAGMA user_version", NULL);
}

static bool has_tasks(struct database *db)
{
    return sql_run(db, "SELECT 1 FROM sqlite_schema WHERE name = 'migration'", NULL);
}

void migrate_view(struct database *db)
{
    int64_t version = version_of(db);
    bool is_old = version >= 1 && version < FORMAT_VERSION;
    db->append_stand_in = is_old ? migrations[version]->append_stand_in : NULL;
    db->is_migrating = is_old || has_tasks(db);
}

void migration_add_task(struct database *db, const char *table)
{
    sql_script(db, "CREATE TABLE IF NOT EXISTS migration (task TEXT PRIMARY KEY, done_to INTEGER NOT NULL)");
    scoped(memory) char *sql = xasprintf("REPLACE INTO migration VALUES ('%s', -1)", table);
    sql_script(db, sql);
}

void migrate_start(struct database *db)
{
    for (int64_t version = version_of(db); version >= 1 && version < FORMAT_VERSION && !db->failure; version++) {
        sql_script(db, "BEGIN IMMEDIATE");
        migrations[version]->start(db);
        scoped(memory) char *end = xasprintf("PRAGMA user_version = %d; COMMIT", (int)version + 1);
        sql_script(db, end);
    }
    migrate_view(db);
}

/* False if it is sealed already, or is damaged. */
static bool upgrade_blob(const struct block_row *row, enum block_blob which, struct reader blob, struct buffer *out)
{
    out->count = 0;
    return !block_unseal(row, &blob) && migrations[FORMAT_VERSION - 1]->upgrade_blob(which, blob, out);
}

bool block_blob_open(const struct database *db, const struct block_row *row, enum block_blob which, struct reader *blob,
                     struct buffer *scratch)
{
    if (!db->append_stand_in && block_unseal(row, blob))
        return true;
    scratch->count = 0;
    if (!db->is_migrating || !migrations[FORMAT_VERSION - 1]->upgrade_blob(which, *blob, scratch))
        return false;
    *blob = reader_of(scratch->at, scratch->count);
    return true;
}

/* These go on after `done_to`, and return how far they have come, or TASK_DONE. */
#define TASK_DONE INT64_MAX

static int64_t upgrade_blocks(struct database *db, int64_t done_to, uint64_t bytes)
{
    scoped(vector) struct buffer summary = {0}, data = {0};
    for (uint64_t seen = 0; seen < bytes;) {
        scoped(rows) sqlite3_stmt *found =
            sql_start(db, "SELECT " BLOCK_ROW_COLUMNS ", summary, data FROM blocks WHERE id > ? ORDER BY id LIMIT 1",
                      VALUES(INT(done_to)));
        if (!sql_next(db, found))
            return TASK_DONE;
        struct block_row row = block_row_of(found);
        struct reader old_data = column_blob(found, BLOCK_ROW_COLUMN_COUNT + 1);
        done_to = row.entry.id;
        seen += ROW_BYTES + reader_left(&old_data);
        /* An old summary proves itself by its checksum, so a new row that is damaged is not taken for an old one. */
        if (!upgrade_blob(&row, BLOCK_SUMMARY, column_blob(found, BLOCK_ROW_COLUMN_COUNT), &summary) ||
            !upgrade_blob(&row, BLOCK_DATA, old_data, &data))
            continue;
        sqlite3_reset(found);
        seen += summary.count;
        block_seal(&row, &summary);
        block_seal(&row, &data);
        sql_run(db, "UPDATE blocks SET summary = ?, data = ?, bytes = ? WHERE id = ?",
                VALUES(BLOB(&summary), BLOB(&data), INT(summary.count + data.count), INT(done_to)));
    }
    return done_to;
}

/* A day at a time. The writer keeps the sums of those that are done up to date. */
static int64_t count_slots(struct database *db, int64_t done_to)
{
    int64_t next = INT64_MAX;
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++)
        next =
            sql_run(db, "SELECT min(coalesce(min(slot_start), ?1), ?1) FROM blocks WHERE tier = ?2 AND slot_start > ?3",
                    VALUES(INT(next), INT(tier), INT(done_to)));
    struct window slots = {done_to + 1, next < INT64_MAX - DAY ? next + DAY : INT64_MAX};
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++)
        slots_recount(db, tier, slots);
    return slots.until == INT64_MAX ? TASK_DONE : slots.until - 1;
}

static int64_t add_checksums(struct database *db, const struct table *table, int64_t done_to, uint64_t bytes)
{
    uint64_t rows = 1 + bytes / (table == TABLE(LOCATION_PAGES) ? 16 * ROW_BYTES : ROW_BYTES);
    int64_t last = table_run(db, table, "SELECT rowid FROM %s WHERE rowid > ? ORDER BY rowid LIMIT 1 OFFSET ?",
                             VALUES(INT(done_to), INT(rows)));
    last = last ? last : TASK_DONE;
    scoped(vector) struct buffer sql = {0};
    buffer_printf(&sql, "UPDATE %s SET checksum = fprof_checksum(%td, ", table->name, table - tables);
    table_append_columns(&sql, table, "");
    buffer_printf(&sql, ") WHERE rowid > %ld AND rowid <= %ld AND checksum = %d", done_to, last, NO_CHECKSUM);
    sql_script(db, buffer_text(&sql));
    return last;
}

static int64_t work_on(struct database *db, const char *task, int64_t done_to, uint64_t bytes)
{
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        if (!strcmp(task, table->name))
            return add_checksums(db, table, done_to, bytes);
    return strcmp(task, "blocks") ? count_slots(db, done_to) : upgrade_blocks(db, done_to, bytes);
}

void migrate_step(struct database *db, uint64_t bytes)
{
    scoped(rows) sqlite3_stmt *row = sql_start(db, "SELECT task, done_to FROM migration ORDER BY rowid LIMIT 1", NULL);
    if (!sql_next(db, row)) {
        sqlite3_reset(row);
        sql_script(db, "DROP TABLE migration");
        return;
    }
    scoped(memory) char *task = xstrdup(column_text(row, 0));
    int64_t done_to = column_number(row, 1);
    sqlite3_reset(row);
    done_to = work_on(db, task, done_to, bytes);
    sql_run(db,
            done_to == TASK_DONE ? "DELETE FROM migration WHERE task = ?1"
                                 : "UPDATE migration SET done_to = ?2 WHERE task = ?1",
            VALUES(TEXT(task), INT(done_to)));
}
