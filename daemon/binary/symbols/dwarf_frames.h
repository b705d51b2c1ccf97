/* The inline chain at an address, from DWARF. */
#pragma once

#include "daemon/binary/elf/elf_file.h"
#include "daemon/binary/symbols/frame_list.h"
#include "daemon/binary/symbols/name_cache.h"

struct dwarf_frames;

/* NULL if the file has no usable DWARF. The arguments must outlive the result. */
struct dwarf_frames *dwarf_frames_open(const struct elf_file *file, const char *path, const struct debug_files *files);
void dwarf_frames_close(struct dwarf_frames *dwarf);
void dwarf_frames_rest(struct dwarf_frames *dwarf);

/* Fills an empty list, or leaves it empty if no unit covers the address. Only the last frame can lack a name. */
void dwarf_frames_find(struct dwarf_frames *dwarf, struct name_cache *names, uint64_t address, bool names_outermost,
                       struct frame_list *frames);
