/* Finds the other files that describe a binary. Each call gives a file that matches, or NULL. */
#pragma once

#include "daemon/binary/elf/elf_file.h"
#include "daemon/binary/symbols/symbolizer.h"

/* By build ID, then by .gnu_debuglink. The caller frees *found_path. */
struct elf_file *debug_search_separate(const struct debug_files *files, const struct elf_file *binary, const char *path,
                                       char **found_path);
/* The file in which dwz put what `debug`, at `path`, shares with others. */
struct elf_file *debug_search_shared(const struct debug_files *files, const struct elf_file *debug, const char *path);
/* MiniDebugInfo: a symbol table in an xz-compressed file inside the binary. */
struct elf_file *debug_search_mini(const struct elf_file *binary);

typedef bool debug_matcher(struct elf_file *candidate, void *wanted);

/* The first match at a path, in any root. */
struct elf_file *debug_search_at(const struct debug_files *files, const char *path, debug_matcher *matches,
                                 void *wanted);
/* `name` if it is absolute, or else in the folder that holds `path`. The caller frees it. */
char *path_beside(const char *path, const char *name);
/* The .dwp file of the file that has the DWARF, or NULL. Each of its units must still be matched by its ID. */
struct elf_file *debug_search_package(const struct debug_files *files, const char *path);
