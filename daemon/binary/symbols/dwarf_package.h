/* A .dwp file: the sections of many .dwo files end to end, with an index of each unit's part of them. */
#pragma once

#include "daemon/binary/symbols/dwarf_image.h"

struct dwarf_package {
    struct elf_file *file; /* NULL if there is none */
    struct dwarf_image whole;
    struct reader index;
    void *inflated_index;
};

/* Takes over the file, which may be NULL. */
void dwarf_package_open(struct dwarf_package *package, struct elf_file *file);
void dwarf_package_cleanup(struct dwarf_package *package);

/* Points an empty image at one unit's parts, which the package keeps. False if it has no such unit. */
bool dwarf_package_find(const struct dwarf_package *package, uint64_t unit_id, struct dwarf_image *out);
