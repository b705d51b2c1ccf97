/* The index is that of DWARF 5's section 7.3.5. GNU's version 2 differs only in its numbers for sections. */
#include "daemon/binary/symbols/dwarf_package.h"

#include "daemon/binary/elf/debug_section.h"

enum {
    PROBES_MAX = 1024
};

void dwarf_package_open(struct dwarf_package *package, struct elf_file *file)
{
    package->file = file;
    if (!file)
        return;
    dwarf_image_load(&package->whole, file, ".dwo", NULL);
    package->index =
        debug_section_load(file, ".debug_cu_index", &(size_t){INFLATED_SIZE_MAX}, &package->inflated_index);
}

void dwarf_package_cleanup(struct dwarf_package *package)
{
    dwarf_image_cleanup(&package->whole);
    elf_file_cleanup(&package->file);
    free(package->inflated_index);
    *package = (struct dwarf_package){0};
}

static uint64_t number_at(struct reader table, uint64_t place, size_t size)
{
    table = reader_from(table, place * size);
    return read_unsigned(&table, size);
}

/* Rows count from 1. */
static uint64_t find_row(struct reader ids, struct reader rows, uint64_t slot_count, uint64_t id)
{
    uint64_t mask = slot_count - 1, slot = id & mask;
    for (unsigned probe = 0; probe < PROBES_MAX; probe++, slot = (slot + (id >> 32 | 1)) & mask) {
        uint64_t row = number_at(rows, slot, 4);
        if (!row || number_at(ids, slot, 8) == id)
            return row;
    }
    return 0;
}

/* DEBUG_SECTION_COUNT for one that names do not need. */
static enum dwarf_section section_numbered(uint64_t number, unsigned version)
{
    switch (number) {
    case 1:
        return DEBUG_INFO;
    case 3:
        return DEBUG_ABBREV;
    case 4:
        return DEBUG_LINE;
    case 6:
        return DEBUG_STR_OFFSETS;
    default:
        return number == 8 && version == 5 ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
    }
}

bool dwarf_package_find(const struct dwarf_package *package, uint64_t unit_id, struct dwarf_image *out)
{
    enum {
        COLUMNS_MAX = 16
    };
    if (!package->file)
        return false;
    struct reader in = package->index;
    uint16_t version = (uint16_t)read_u32(&in);
    uint64_t columns = read_u32(&in), units = read_u32(&in), slots = read_u32(&in);
    if ((version != 2 && version != 5) || columns > COLUMNS_MAX)
        return false;
    struct reader ids = read_part(&in, 8 * slots), rows = read_part(&in, 4 * slots);
    struct reader numbers = read_part(&in, 4 * columns), offsets = read_part(&in, 4 * columns * units);
    struct reader sizes = read_part(&in, 4 * columns * units);
    uint64_t row = in.overrun ? 0 : find_row(ids, rows, slots, unit_id);
    if (!row || row > units)
        return false;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        out->sections[i] = i == DEBUG_STR ? package->whole.sections[i] : reader_of(NULL, 0);
    for (uint64_t column = 0, cell = (row - 1) * columns; column < columns; column++, cell++) {
        enum dwarf_section section = section_numbered(number_at(numbers, column, 4), version);
        if (section == DEBUG_SECTION_COUNT)
            continue;
        struct reader part = reader_from(package->whole.sections[section], number_at(offsets, cell, 4));
        out->sections[section] = read_part(&part, number_at(sizes, cell, 4));
    }
    return true;
}
