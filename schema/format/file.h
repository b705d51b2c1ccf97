/* What others need to know of a database's file, without SQLite. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* The code of an error that only a new database can mend. */
#define STORE_DAMAGED EUCLEAN

/* Whether a file that starts with these bytes is an SQLite database. */
bool store_has_signature(const void *start, size_t size);
