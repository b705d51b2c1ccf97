/* The index of a .dwp file, after the ID of the unit to find. The same bytes stand for each section. */
#include "daemon/binary/symbols/dwarf_package.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct dwarf_package package = {.file = &(struct elf_file){0}, .index = reader_of(bytes, size)};
    uint64_t unit_id = read_u64(&package.index);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        package.whole.sections[i] = reader_of(bytes, size);
    struct dwarf_image unit = {0};
    if (!dwarf_package_find(&package, unit_id, &unit))
        return 0;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        REQUIRE(!reader_left(&unit.sections[i]) ||
                (unit.sections[i].at >= bytes && unit.sections[i].end <= bytes + size));
    return 0;
}
