/*
 * Lets a damaged file be read without its header, and if need be without its schema. Both are the same in every new
 * database, so those of an empty one stand in for them. Damaged interior pages are made anew as they are read. The file
 * is not changed.
 */
#pragma once

#include "schema/read/interior_pages.h"

struct stand_in_pages {
    sqlite3_io_methods methods; /* first, so that SQLite's file leads here */
    struct page_tree tree;      /* it has the file's own methods */
    uint8_t *empty;             /* the bytes of an empty database */
    struct id_map schema_pages; /* by number; none if the file's own are used */
};

/* For a connection that has just been opened. The file is then taken to be in that version of the format. */
struct error *stand_in_pages_attach(struct stand_in_pages *pages, sqlite3 *sqlite, int version, bool with_schema);
/* Call it after the connection has been closed. */
void stand_in_pages_cleanup(struct stand_in_pages *pages);
