/* The entries of .eh_frame and .debug_frame: one FDE for each function, stripped or not. */
#pragma once

#include "daemon/binary/elf/elf_file.h"

/* What a group of FDEs shares. */
struct cie {
    struct reader instructions;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
};

struct fde {
    uint64_t start, end; /* addresses */
    struct reader instructions;
    const struct cie *cie; /* valid during the visit */
};

typedef void fde_visitor(void *context, const struct fde *fde);

/* In file order, .eh_frame first. Malformed entries are left out. */
void frame_entries_visit(const struct elf_file *file, fde_visitor *visit, void *context);
