/*
 * The DWARF sections that names need, and libdw on top of those alone. Given a whole file, libdw would inflate every
 * section, with zlib, and go looking for the files that it links to. So it is given a made-up ELF image whose sections
 * point at ours.
 */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/binary/elf/cached_bytes.h"
#include "daemon/binary/elf/elf_file.h"

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_SECTION_COUNT,
};

struct dwarf_image {
    struct reader sections[DEBUG_SECTION_COUNT];
    void *inflated[DEBUG_SECTION_COUNT];
    struct cached_bytes cached[DEBUG_SECTION_COUNT]; /* instead */
    void *headers;
    Elf *elf;
    Dwarf *dwarf;
};

/* `suffix` ends each section's name: "" or ".dwo". A section that cannot be read is left empty. */
void dwarf_image_load(struct dwarf_image *image, const struct elf_file *file, const char *suffix,
                      const struct cache_files *cache);
void dwarf_image_rest(const struct dwarf_image *image);
/* Sets `dwarf`, or fails. Doing so again makes libdw forget all that it has read. */
bool dwarf_image_begin(struct dwarf_image *image);
void dwarf_image_cleanup(struct dwarf_image *image);
