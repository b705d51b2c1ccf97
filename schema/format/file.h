/* What others need to know of a database's file, without SQLite. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* The code of an error that only a new database can mend. */
#define STORE_DAMAGED EUCLEAN

enum {
    DATABASE_FILES = 3
};

/* What follows its path in the name of each of its files. The database is last: SQLite deletes a WAL that has none. */
extern const char *const database_suffixes[DATABASE_FILES];

/* Whether a file that starts with these bytes is an SQLite database. */
bool store_has_signature(const void *start, size_t size);
/* Whether its header says that it is fprof's, whatever has become of the signature. */
bool store_has_application_id(const void *start, size_t size);
