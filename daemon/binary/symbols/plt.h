/* Finds what a PLT stub jumps to: its code names a GOT slot, and the slot's relocation names the target. */
#pragma once

#include "daemon/binary/elf/elf_file.h"

struct plt;

struct plt_target {
    const char *symbol; /* "" if the target is whatever `resolver` picks, or is unknown */
    uint64_t resolver;  /* the address of an indirect function, or 0 */
};

struct plt *plt_new(const struct elf_file *file);
void plt_free(struct plt *plt);

/* False if the address is in no PLT. */
bool plt_find(struct plt *plt, uint64_t address, struct plt_target *target);
