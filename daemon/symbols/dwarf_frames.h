/* The inline chain at an address, from DWARF. */
#pragma once

#include "daemon/symbols/dwarf_units.h"
#include "daemon/symbols/frame_list.h"
#include "daemon/symbols/name_cache.h"

/*
 * Fills an empty list, innermost first, or leaves it empty if no unit covers the address. Only the last frame can
 * lack a name.
 */
void dwarf_frames_find(struct dwarf_units *units, struct name_cache *names, uint64_t address, bool names_outermost,
                       struct frame_list *frames);
