/*
 * Makes a table's interior page anew, so that its damage does not hide all the rows below it. SQLite's pointer map,
 * which incremental vacuum needs, has the parent of every page. https://sqlite.org/fileformat2.html has both layouts.
 */
#pragma once

#include "schema/format/database.h"

struct page_tree {
    sqlite3_file *file;
    const sqlite3_io_methods *methods;
    uint32_t page_size;
    struct id_map first_child, next_sibling; /* by page number */
};

/* Fills the maps of a tree whose other fields are set. */
void page_tree_read(struct page_tree *tree);
void page_tree_cleanup(struct page_tree *tree);
/* For a page as it has been read. It stays as it is, unless it fails to lead to all its children. */
void page_tree_mend(const struct page_tree *tree, uint32_t number, uint8_t *page);
