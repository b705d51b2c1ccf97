#include "schema/format/rows.h"

#include <sys/param.h>

#include "common/hash.h"

enum {
    CHECKSUM_BITS = 23, /* SQLite stores that many in three bytes */
    IDS_AT_ONCE = 4096,
};

/* The low bits cover the whole row. The next ones cover its head, if the table has one. */
struct checksum {
    uint64_t hash, of_head;
    unsigned count;
};

static inline void add_value(struct checksum *sum, const struct table *table, struct sql_value value)
{
    sum->hash = value.type == SQLITE_INTEGER ? hash_step(sum->hash + 1, (uint64_t)value.number)
                                             : hash_bytes(value.bytes, (size_t)value.number, sum->hash + value.type);
    if (++sum->count == table->head_count)
        sum->of_head = sum->hash;
}

static int64_t finish(struct checksum sum)
{
    uint64_t mask = (1 << CHECKSUM_BITS) - 1;
    return (int64_t)((sum.hash >> 32 & mask) | (sum.of_head >> 32 & mask) << CHECKSUM_BITS);
}

static inline struct sql_value value_of(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        return INT(sqlite3_value_int64(value));
    const void *bytes = sqlite3_value_blob(value);
    return (struct sql_value){type, sqlite3_value_bytes(value), bytes};
}

/* fprof_checksum(TABLE_NUMBER, COLUMN...) */
static void checksum_function(sqlite3_context *context, int count, sqlite3_value **values)
{
    const struct table *table = &tables[sqlite3_value_int(values[0])];
    struct checksum sum = {0};
    for (int i = 1; i < count; i++)
        add_value(&sum, table, value_of(values[i]));
    sqlite3_result_int64(context, finish(sum));
}

static void append_columns(struct buffer *out, const struct table *table, size_t count, const char *prefix)
{
    for (size_t i = 0; i < count && table->columns[i]; i++)
        buffer_printf(out, "%s%s%s", i ? ", " : "", prefix, table->columns[i]);
}

void table_append_columns(struct buffer *out, const struct table *table, const char *prefix)
{
    append_columns(out, table, COLUMNS_MAX, prefix);
}

void rows_follow_updates(struct database *db)
{
    sqlite3_create_function(db->sqlite, "fprof_checksum", -1, SQLITE_UTF8 | SQLITE_INNOCUOUS, NULL, checksum_function,
                            NULL, NULL);
    scoped(vector) struct buffer sql = {0};
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++) {
        if (!table->is_updated)
            continue;
        buffer_printf(&sql, "CREATE TEMP TRIGGER %s_checksum AFTER UPDATE OF ", table->name);
        table_append_columns(&sql, table, "");
        buffer_printf(&sql, " ON main.%s WHEN old.checksum = fprof_checksum(%td, ", table->name, table - tables);
        table_append_columns(&sql, table, "old.");
        buffer_printf(&sql, ") BEGIN UPDATE %s SET checksum = fprof_checksum(%td, ", table->name, table - tables);
        table_append_columns(&sql, table, "");
        buffer_put(&sql, ") WHERE rowid = new.rowid; END;");
    }
    sql_script(db, buffer_text(&sql));
}

/* Statements are kept by their table and the address of a literal. */
static uint64_t statement_key(const struct table *table, const char *literal, size_t columns)
{
    return hash_step(hash_step((uintptr_t)literal, (uintptr_t)table), columns);
}

static sqlite3_stmt *select_columns(struct database *db, const struct table *table, size_t count, const char *clause,
                                    const struct sql_value *values)
{
    uint64_t key = statement_key(table, clause, count);
    scoped(vector) struct buffer sql = {0};
    if (!sql_is_prepared(db, key)) {
        buffer_put(&sql, "SELECT ");
        append_columns(&sql, table, count, "");
        buffer_put(&sql, ", checksum FROM ");
        if (db->append_stand_in)
            db->append_stand_in(&sql, table);
        buffer_printf(&sql, " %s %s", table->name, clause);
    }
    return sql_start_composed(db, key, sql.count ? buffer_text(&sql) : NULL, values);
}

sqlite3_stmt *rows_select(struct database *db, const struct table *table, const char *clause,
                          const struct sql_value *values)
{
    return select_columns(db, table, COLUMNS_MAX, clause, values);
}

sqlite3_stmt *rows_select_heads(struct database *db, const struct table *table, const char *clause,
                                const struct sql_value *values)
{
    return select_columns(db, table, table->head_count, clause, values);
}

static bool is_whole(struct database *db, const struct table *table, sqlite3_stmt *row)
{
    int count = sqlite3_column_count(row) - 1;
    struct checksum sum = {0};
    for (int i = 0; i < count; i++) {
        db->row[i] = value_of(sqlite3_column_value(row, i));
        add_value(&sum, table, db->row[i]);
    }
    int64_t stored = column_number(row, count);
    if (stored == NO_CHECKSUM && db->is_migrating)
        return true;
    return sum.count == table->head_count ? stored >> CHECKSUM_BITS == finish(sum) >> CHECKSUM_BITS
                                          : stored == finish(sum);
}

static void note_damaged_row(struct database *db, const struct table *table, int64_t id)
{
    if (table->last_id)
        database_note_damage(db, "%s %lld", table->row_name, (long long)id);
    else
        database_note_damage(db, "a %s", table->row_name);
}

bool rows_next(struct database *db, const struct table *table, sqlite3_stmt *rows)
{
    while (sql_next(db, rows)) {
        if (is_whole(db, table, rows))
            return true;
        note_damaged_row(db, table, column_number(rows, 0));
    }
    return false;
}

sqlite3_stmt *row_find(struct database *db, const struct table *table, int64_t id)
{
    scoped(rows) sqlite3_stmt *row = rows_select(db, table, "WHERE id = ?", VALUES(INT(id)));
    if (rows_next(db, table, row))
        return take(&row);
    if (!db->failure)
        note_damaged_row(db, table, id);
    return NULL;
}

static void write_row(struct database *db, const char *verb, const struct table *table, const struct sql_value *values)
{
    struct sql_value all[COLUMNS_MAX + 2] = {0};
    struct checksum sum = {0};
    for (; values[sum.count].type; add_value(&sum, table, all[sum.count])) {
        struct sql_value *value = memcpy(&all[sum.count], &values[sum.count], sizeof(*value));
        value->number = value->type == SQLITE_TEXT ? (int64_t)strlen(value->bytes) : value->number;
    }
    all[sum.count] = INT(finish(sum));
    uint64_t key = statement_key(table, verb, 0);
    scoped(vector) struct buffer sql = {0};
    if (!sql_is_prepared(db, key)) {
        buffer_printf(&sql, "%s INTO %s (", verb, table->name);
        table_append_columns(&sql, table, "");
        buffer_put(&sql, ", checksum) VALUES (?");
        for (unsigned i = 0; i < sum.count; i++)
            buffer_put(&sql, ", ?");
        buffer_put(&sql, ")");
    }
    scoped(rows) sqlite3_stmt *statement = sql_start_composed(db, key, sql.count ? buffer_text(&sql) : NULL, all);
    sql_next(db, statement);
}

void row_put(struct database *db, const struct table *table, const struct sql_value *values)
{
    write_row(db, "REPLACE", table, values);
}

void row_copy(struct database *db, const struct table *table, sqlite3_stmt *row)
{
    struct sql_value values[COLUMNS_MAX + 1] = {0};
    for (int i = 0; i + 1 < sqlite3_column_count(row); i++)
        values[i] = sqlite3_column_type(row, i) == SQLITE_TEXT ? TEXT(column_text(row, i))
                                                               : value_of(sqlite3_column_value(row, i));
    row_put(db, table, values);
}

int64_t table_run(struct database *db, const struct table *table, const char *sql, const struct sql_value *values)
{
    uint64_t key = statement_key(table, sql, 0);
    scoped(memory) char *text = sql_is_prepared(db, key) ? NULL : xasprintf(sql, table->name);
    scoped(rows) sqlite3_stmt *rows = sql_start_composed(db, key, text, values);
    return sql_next(db, rows) ? column_number(rows, 0) : 0;
}

void table_check_pages(struct database *db, const struct table *table)
{
    if (db->is_writer || db->append_stand_in || db->has_checked_pages[table - tables])
        return;
    db->has_checked_pages[table - tables] = true;
    if (!table_run(db, table, "SELECT quick_check = 'ok' FROM pragma_quick_check('%s')", NULL))
        database_note_damage(db, "a page of %s", table->name);
}

/* The first run of free ids from `from` on, before the table's `wrap_at`. It is empty if there is none. */
static struct id_range find_free_ids(struct database *db, const struct table *table, int64_t from)
{
    const struct sql_value *bounds = VALUES(INT(from), INT(table->wrap_at));
    if (table_run(db, table, "SELECT 1 FROM %s WHERE id = ?1", bounds))
        from = table_run(db, table,
                         "SELECT id + 1 FROM %1$s AS used WHERE id >= ?1 AND id + 1 < ?2 AND"
                         " NOT EXISTS (SELECT 1 FROM %1$s WHERE id = used.id + 1) ORDER BY id LIMIT 1",
                         bounds);
    return (struct id_range){from,
                             !from ? 0
                                   : table_run(db, table, "SELECT min(coalesce(min(id), ?2), ?2) FROM %s WHERE id > ?1",
                                               VALUES(INT(from), INT(table->wrap_at)))};
}

/* 0 if none has been saved. */
static int64_t saved_next_id(struct database *db, const struct table *table)
{
    scoped(rows) sqlite3_stmt *row = rows_select(db, TABLE(NEXT_IDS), "WHERE name = ?", VALUES(TEXT(table->name)));
    return rows_next(db, TABLE(NEXT_IDS), row) ? column_number(row, 1) : 0;
}

void rows_save_next_ids(struct database *db)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        if (!db->has_new_ids[i])
            continue;
        db->has_new_ids[i] = false;
        const struct sql_value *values = VALUES(TEXT(tables[i].name), INT(db->free_ids[i].next));
        sql_run(db, "DELETE FROM next_ids WHERE name = ?", values);
        row_put(db, TABLE(NEXT_IDS), values);
    }
}

static struct id_range next_free_ids(struct database *db, const struct table *table, int64_t from)
{
    from = from ? from : saved_next_id(db, table);
    int64_t highest = table_run(db, table, "SELECT min(max(max(id), 0), ?) FROM %s", VALUES(INT(table->last_id)));
    int64_t after_all = MAX(highest + 1, from);
    if (after_all >= 1 && after_all < table->wrap_at)
        return (struct id_range){after_all, table->wrap_at};
    struct id_range range = from && from < table->wrap_at ? find_free_ids(db, table, from) : (struct id_range){0};
    if (range.next >= range.end)
        range = find_free_ids(db, table, 1);
    return range.next < range.end ? range : (struct id_range){after_all, after_all + IDS_AT_ONCE};
}

uint32_t row_new_id(struct database *db, const struct table *table)
{
    struct id_range *range = &db->free_ids[table - tables];
    if (range->next >= range->end)
        *range = next_free_ids(db, table, range->next);
    if (range->next < 1 || range->next > table->last_id)
        database_fail(db, error_new("%s has no ids left for another %s; lower max-size", db->path, table->row_name));
    db->has_new_ids[table - tables] = !db->failure;
    if (!db->failure)
        return (uint32_t)range->next++;
    *range = (struct id_range){0};
    return 0;
}

uint32_t row_add(struct database *db, const struct table *table, const struct sql_value *values)
{
    struct sql_value all[COLUMNS_MAX + 1] = {INT(row_new_id(db, table))};
    for (size_t i = 0; values[i].type; i++)
        all[i + 1] = values[i];
    /* REPLACE is slower, as SQLite first copies each page that it changes. Only a damaged row can be in the way. */
    write_row(db, "INSERT OR IGNORE", table, all);
    if (!sqlite3_changes(db->sqlite))
        row_put(db, table, all);
    return db->failure ? 0 : (uint32_t)all->number;
}
