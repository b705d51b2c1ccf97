/*
 * Reads and writes the rows of the tables that tables.h lists. Each has a checksum, so a row is either as it was
 * written, or is left out and noted as damage.
 */
#pragma once

#include "schema/format/database.h"
#include "schema/format/tables.h"
#include "schema/model/windows.h"

/* The checksum of a row that a migration has not reached yet. */
#define NO_CHECKSUM (-1)

/* For a writer's connection: from now on, an UPDATE keeps a row's checksum right, or keeps it wrong. */
void rows_follow_updates(struct database *db);
/* The table's columns, between commas, each with the prefix. */
void table_append_columns(struct buffer *out, const struct table *table, const char *prefix);

/* `clause` is a literal, such as "WHERE module = ?". The rows have the table's columns, in order. */
sqlite3_stmt *rows_select(struct database *db, const struct table *table, const char *clause,
                          const struct sql_value *values);
/* The same, with only the table's head. */
sqlite3_stmt *rows_select_heads(struct database *db, const struct table *table, const char *clause,
                                const struct sql_value *values);
/* For a small table that no index or id refers to: a page that has lost count of its rows hides them otherwise. */
void table_check_pages(struct database *db, const struct table *table);
/* Steps to the next row that is whole, and puts its columns in `db->row` too. */
bool rows_next(struct database *db, const struct table *table, sqlite3_stmt *rows);
/* Stands on the row with that id. If there is none, or it is damaged, it notes that and returns NULL. */
sqlite3_stmt *row_find(struct database *db, const struct table *table, int64_t id);

/* Takes a value for each column, and replaces any row that has the same id. */
void row_put(struct database *db, const struct table *table, const struct sql_value *values);
/* The same for a row of rows_select, from another database. */
void row_copy(struct database *db, const struct table *table, sqlite3_stmt *row);
/* Takes a value for each column after the id. Returns the new row's id, or 0 after a failure. */
uint32_t row_add(struct database *db, const struct table *table, const struct sql_value *values);
/* An id that no row has. Ids rise, and start again from the lowest free one before they grow large. */
uint32_t row_new_id(struct database *db, const struct table *table);
/* Call it before a commit. */
void rows_save_next_ids(struct database *db);

/* Like sql_run, for a literal in which %s stands for the table's name. */
int64_t table_run(struct database *db, const struct table *table, const char *sql, const struct sql_value *values);

/* Of a row that expires. */
static inline struct window row_window(sqlite3_stmt *row)
{
    return (struct window){column_number(row, 0), column_number(row, 1)};
}

/* A condition in SQL would pass over a row whose times are damaged, and say nothing. */
static inline bool row_overlaps(sqlite3_stmt *row, struct window window)
{
    return row_window(row).until > window.since && row_window(row).since < window.until;
}
