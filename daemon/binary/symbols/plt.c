#include "daemon/binary/symbols/plt.h"

#include "common/id_map.h"
#include "daemon/binary/elf/relocations.h"
#include "daemon/binary/symbols/symbol_section.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define ENDBR32 "\xf3\x0f\x1e\xfb"

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct slot_table {
    struct relocations relocations;
    struct id_map by_slot; /* a slot's address -> its relocation's index + 1 */
    bool is_indexed;
};

struct plt {
    const struct elf_file *file;
    struct elf_span stubs[COUNT_OF(stub_sections)];
    struct slot_table lazy, eager; /* the second is often large, and seldom needed */
    struct symbol_section symbols;
    uint64_t got; /* what %ebx holds in 32-bit code */
};

static bool accept_bytes(struct reader *in, const char *bytes)
{
    size_t size = strlen(bytes);
    return reader_left(in) >= size && !memcmp(in->at, bytes, size) && read_bytes(in, size);
}

/* mold, whose first stub starts with `push %ecx`, points %ebx at .got even when there is a .got.plt. */
static uint64_t find_got(const struct elf_file *file)
{
    struct reader first_stub = elf_file_section_span(file, ".plt").bytes;
    accept_bytes(&first_stub, ENDBR32);
    uint64_t got = accept_bytes(&first_stub, "\x51") ? 0 : elf_file_section_span(file, ".got.plt").address;
    return got ? got : elf_file_section_span(file, ".got").address;
}

struct plt *plt_new(const struct elf_file *file)
{
    struct plt *plt = xcalloc(1, sizeof(*plt));
    plt->file = file;
    for (size_t i = 0; i < COUNT_OF(stub_sections); i++)
        plt->stubs[i] = elf_file_section_span(file, stub_sections[i]);
    plt->lazy.relocations = relocations_open(file, "plt");
    plt->eager.relocations = relocations_open(file, "dyn");
    plt->symbols = symbol_section_open(file, ".dynsym");
    plt->got = find_got(file);
    return plt;
}

void plt_free(struct plt *plt)
{
    id_map_free(&plt->lazy.by_slot);
    id_map_free(&plt->eager.by_slot);
    free(plt);
}

/* The slot of the stub that starts at `offset`, or 0. */
static uint64_t decode_x86_stub(const struct plt *plt, const struct elf_span *stubs, uint64_t offset)
{
    bool is_64_bit = plt->file->header.e_machine == EM_X86_64;
    struct reader in = reader_from(stubs->bytes, offset);
    bool has_landing_pad = accept_bytes(&in, is_64_bit ? ENDBR64 : ENDBR32);
    if (has_landing_pad && accept_bytes(&in, "\x68")) { /* push: the lazy half of a stub in .plt.sec */
        const struct relocations *lazy = &plt->lazy.relocations;
        return relocations_get(lazy, read_u32(&in) / (is_64_bit ? 1 : sizeof(Elf32_Rel))).address;
    }
    if (accept_bytes(&in, is_64_bit ? "\x41\xbb" : "\xb9")) /* mold passes the index in a register */
        read_u32(&in);
    accept_bytes(&in, "\xf2");
    if (!is_64_bit && accept_bytes(&in, "\xff\xa3"))
        return (uint32_t)(plt->got + read_u32(&in));
    if (!accept_bytes(&in, "\xff\x25"))
        return 0;
    uint32_t operand = read_u32(&in);
    return is_64_bit ? stubs->address + (uint64_t)(in.at - stubs->bytes.at) + (uint64_t)(int32_t)operand : operand;
}

/* Stubs take 8 or 16 bytes. */
static uint64_t find_x86_slot(const struct plt *plt, const struct elf_span *stubs, uint64_t offset)
{
    uint64_t slot = decode_x86_stub(plt, stubs, offset / 8 * 8);
    return slot ? slot : decode_x86_stub(plt, stubs, offset / 16 * 16);
}

/* A stub is [bti c;] adrp x16, page; ldr x17, [x16, offset]; add; [autia1716;] br x17. */
static uint64_t find_arm64_slot(const struct elf_span *stubs, uint64_t offset)
{
    const uint32_t bti_c = 0xd503245f, adrp_x16 = 0x90000010, ldr_x17 = 0xf9400211;
    struct reader in = reader_from(stubs->bytes, offset / 4 * 4);
    offset = offset / 4 * 4 + (read_u32(&in) == bti_c ? 4 : 0);
    for (uint64_t back = 0; back <= 16 && back <= offset; back += 4) {
        in = reader_from(stubs->bytes, offset - back);
        uint32_t adrp = read_u32(&in), ldr = read_u32(&in);
        if ((adrp & 0x9f00001f) != adrp_x16 || (ldr & 0xffc003ff) != ldr_x17)
            continue;
        int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
        return ((stubs->address + offset - back) / 4096 + (uint64_t)pages) * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8;
    }
    return 0;
}

static bool find_relocation(struct slot_table *table, uint64_t slot, struct relocation *found)
{
    for (uint32_t i = 0; !table->is_indexed && i < table->relocations.count; i++) {
        struct relocation relocation = relocations_get(&table->relocations, i);
        if (relocation.kind == RELOCATION_FUNCTION || relocation.kind == RELOCATION_INDIRECT)
            id_map_set(&table->by_slot, relocation.address, i + 1);
    }
    table->is_indexed = true;
    uint32_t id = id_map_get(&table->by_slot, slot);
    if (id)
        *found = relocations_get(&table->relocations, id - 1);
    return id;
}

bool plt_find(struct plt *plt, uint64_t address, struct plt_target *target)
{
    for (const struct elf_span *stubs = plt->stubs; stubs < plt->stubs + COUNT_OF(plt->stubs); stubs++) {
        uint64_t offset = address - stubs->address;
        if (offset >= reader_left(&stubs->bytes))
            continue;
        bool is_arm64 = plt->file->header.e_machine == EM_AARCH64;
        uint64_t slot = is_arm64 ? find_arm64_slot(stubs, offset) : find_x86_slot(plt, stubs, offset);
        struct relocation relocation = {0};
        if (slot && !find_relocation(&plt->lazy, slot, &relocation))
            find_relocation(&plt->eager, slot, &relocation);
        target->symbol = symbol_section_name(&plt->symbols, relocation.symbol);
        target->resolver = relocation.kind == RELOCATION_INDIRECT ? relocation.addend : 0;
        return true;
    }
    return false;
}
