/* The compilation units of a file, of its dwz file and of its .dwo or .dwp files. Each is read on first use. */
#pragma once

#include "daemon/binary/symbols/line_table.h"
#include "daemon/binary/symbols/scope_index.h"
#include "daemon/binary/symbols/symbolizer.h"

struct dwarf_units;
struct dwarf_unit;

/* NULL if the file has no usable DWARF. Paths go into `texts`. The arguments must outlive the result. */
struct dwarf_units *dwarf_units_open(const struct elf_file *file, const char *path, const struct debug_files *files,
                                     struct string_pool *texts);
void dwarf_units_close(struct dwarf_units *units);
void dwarf_units_rest(struct dwarf_units *units);

typedef void dwarf_unit_visitor(void *context, struct dwarf_unit *unit);
/* Whether the DIEs had to be inflated, and so fill memory, and are few enough to read at once. */
bool dwarf_units_are_worth_reading_whole(struct dwarf_units *units);
/* Those with code. */
void dwarf_units_visit(struct dwarf_units *units, dwarf_unit_visitor *visit, void *context);

/* The unit whose code covers an address, or NULL. */
struct dwarf_unit *dwarf_units_find(struct dwarf_units *units, uint64_t address);
/* The unit that holds a DIE or an attribute, or NULL. */
struct dwarf_unit *dwarf_units_get(struct dwarf_units *units, Dwarf_CU *handle);

/* NULL if it has none. */
struct line_table *dwarf_unit_lines(struct dwarf_unit *unit);
struct scope_index *dwarf_unit_scopes(struct dwarf_unit *unit);
/* `offset` is one from the unit's scope index. */
Dwarf_Die dwarf_unit_die(const struct dwarf_unit *unit, uint32_t offset);
/* Whether its language has namespaces, as far as it tells. */
bool dwarf_unit_has_namespaces(const struct dwarf_unit *unit);
