/* What a format version needs to become the next. To add one, write a file like from_1.c, and list it in migrate.c. */
#pragma once

#include "schema/migrate/migrate.h"

struct migration {
    /* As a database's `append_stand_in`. */
    void (*append_stand_in)(struct buffer *sql, const struct table *table);
    /* Changes the tables, and adds its tasks. */
    void (*start)(struct database *db);
    /* Writes the blob anew, without a seal. False if it is none of that version's. */
    bool (*upgrade_blob)(enum block_blob which, struct reader old, struct buffer *out);
};

extern const struct migration migration_from_1;

/* A task is named after its table: rows get their checksums, blocks their blobs, and slots their sums. */
void migration_add_task(struct database *db, const char *table);
