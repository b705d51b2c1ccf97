/*
 * One table of .debug_line (DWARF 2 to 5). libdw would hold all its rows, in ten times the bytes of the section. This
 * holds a checkpoint for each stretch of the line program, and a lookup runs one stretch again.
 */
#pragma once

#include "common/string_pool.h"
#include "daemon/symbols/dwarf_image.h"

struct line_table;

/* `directory` is the compilation's, or NULL. Paths are kept in `paths`. A malformed table acts as an empty one. */
struct line_table *line_table_new(const struct dwarf_image *image, uint64_t offset, const char *directory,
                                  struct string_pool *paths);
void line_table_free(struct line_table *table);

/* A file's path, with no `.` or `..` inside it; "" if there is no such file. */
const char *line_table_file(struct line_table *table, uint64_t number);
/* Leaves `file` and `line` alone if no row covers the address. */
void line_table_find(struct line_table *table, uint64_t address, const char **file, uint32_t *line);
