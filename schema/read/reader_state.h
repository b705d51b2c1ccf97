/* What the files of the store's reader share. */
#pragma once

#include "common/string_pool.h"
#include "schema/format/database.h"
#include "schema/format/location_page.h"
#include "schema/read/store_reader.h"

/* Rows that have been read, by id. */
#define ROW_CACHE(type)                                                                                                \
    struct {                                                                                                           \
        VECTOR(type) rows;                                                                                             \
        struct id_map place;                                                                                           \
    }

struct function_name {
    const char *name;
    uint32_t module;
    bool is_unnamed;
};

struct store_reader {
    struct database db;
    bool is_borrowed;
    struct string_pool strings;
    ROW_CACHE(struct location_page) pages;
    ROW_CACHE(struct function) functions;
    ROW_CACHE(struct function_name) function_names;
    struct id_map function_seeks;
    ROW_CACHE(struct module) modules;
    ROW_CACHE(const char *) files;
    ROW_CACHE(struct thread) threads, labels;
    ROW_CACHE(struct process) processes;
};

/* A reader on the writer's connection, which sees what is not committed yet. */
struct store_reader *store_reader_borrow(const struct database *db);

/* With the kinds as ?1 and the PID, or 0, as ?5. */
#define BLOCK_IS_WANTED                                                                                                \
    "?1 >> kind & 1 AND (?5 = 0 OR program IN (SELECT program FROM processes JOIN threads ON process = processes.id"   \
    " JOIN labels ON labels.id = labels WHERE pid = ?5))"

/* The column's text, for as long as the reader lives. */
static inline const char *kept_text(struct store_reader *store, sqlite3_stmt *row, int column)
{
    return string_pool_text(&store->strings, string_pool_intern(&store->strings, column_text(row, column)));
}
