/* One table of .debug_line (DWARF 2 to 5). libdw would hold all its rows, in ten times the bytes of the section. */
#pragma once

#include "common/string_pool.h"
#include "daemon/binary/symbols/dwarf_image.h"
#include "daemon/binary/symbols/line_index.h"

struct line_table;

/*
 * `directory` is the compilation's. Paths are kept in `paths`. `bytes_read` sums the tables of one section, which
 * exceed its size only by overlapping. Such a table, like any malformed one, acts as an empty one.
 */
struct line_table *line_table_new(const struct dwarf_image *image, uint64_t offset, const char *directory,
                                  struct string_pool *paths, size_t *bytes_read);
void line_table_free(struct line_table *table);

struct source_version {
    const char *path; /* with no `.` or `..` inside it */
    uint64_t md5;     /* as in struct source_frame */
};

/* A file's id in the pool; 0 if there is no such file. */
uint32_t line_table_file(struct line_table *table, uint64_t number);
struct source_version line_table_version(const struct string_pool *paths, uint32_t file);
/* Its own rows, whose files are ids of the pool. */
const struct line_index *line_table_index(struct line_table *table);
/* Adds them to another index, unless it has before. */
void line_table_merge_into(struct line_table *table, struct line_index *index);
