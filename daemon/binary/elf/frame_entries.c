/* The formats are those of the Linux Standard Base ("Exception Frames") and of DWARF 5, section 6.4. */
#include "daemon/binary/elf/frame_entries.h"

#include <dwarf.h>

#include "daemon/binary/elf/debug_section.h"

enum {
    AUGMENTATION_MAX = 16
};

struct section {
    struct elf_span span;
    bool is_debug_frame;
    uint8_t address_size;
};

struct entry {
    struct reader body;
    bool is_cie;
    uint64_t cie_offset;
};

static uint64_t read_number(const struct section *section, struct reader *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return read_unsigned(in, section->address_size);
    case DW_EH_PE_uleb128:
        return read_uleb(in);
    case DW_EH_PE_sleb128:
        return (uint64_t)read_sleb(in);
    case DW_EH_PE_udata2:
        return read_u16(in);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_u16(in);
    case DW_EH_PE_udata4:
        return read_u32(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_u32(in);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return read_u64(in);
    default:
        reader_fail(in);
        return 0;
    }
}

static uint64_t read_address(const struct section *section, struct reader *in, uint8_t encoding)
{
    uint64_t here = section->span.address + (uint64_t)(in->at - section->span.bytes.at);
    uint64_t value = read_number(section, in, encoding);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        return here + value;
    if (encoding & 0xf0)
        reader_fail(in);
    return value;
}

static bool read_entry(const struct section *section, struct reader *in, struct entry *entry)
{
    uint64_t length = read_u32(in);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = read_u64(in);
    entry->body = read_part(in, length);
    if (!length || in->overrun)
        return false;
    uint64_t here = (uint64_t)(entry->body.at - section->span.bytes.at);
    if (section->is_debug_frame) {
        entry->cie_offset = read_unsigned(&entry->body, is_long ? 8 : 4);
        entry->is_cie = entry->cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
    } else {
        entry->cie_offset = here - read_u32(&entry->body);
        entry->is_cie = entry->cie_offset == here;
    }
    return true;
}

static bool read_augmentation(const struct section *section, struct reader *in, const char *letters, struct cie *cie)
{
    cie->has_augmentation_data = *letters == 'z';
    struct reader data = read_part(in, cie->has_augmentation_data ? read_uleb(in) : 0);
    for (letters += cie->has_augmentation_data; *letters; letters++) {
        if (*letters == 'R')
            cie->address_encoding = read_u8(&data);
        else if (*letters == 'L')
            read_u8(&data);
        else if (*letters == 'P')
            read_number(section, &data, read_u8(&data));
        else if (*letters == 'S')
            cie->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* arm64's signing key and memory tagging */
            return false;
    }
    return !data.overrun;
}

static bool read_cie(const struct section *section, uint64_t offset, struct cie *cie)
{
    struct reader rest = reader_from(section->span.bytes, offset);
    struct entry entry;
    if (!read_entry(section, &rest, &entry) || !entry.is_cie)
        return false;
    struct reader *in = &entry.body;
    uint8_t version = read_u8(in);
    if (strnlen((const char *)in->at, reader_left(in) < AUGMENTATION_MAX ? reader_left(in) : AUGMENTATION_MAX) ==
        AUGMENTATION_MAX)
        return false;
    const char *augmentation = read_string(in);
    if (version >= 4)
        read_u16(in); /* address and segment sizes */
    *cie = (struct cie){.address_encoding = DW_EH_PE_absptr};
    cie->code_alignment = read_uleb(in);
    cie->data_alignment = read_sleb(in);
    cie->return_register = version == 1 ? read_u8(in) : read_uleb(in);
    bool understood = read_augmentation(section, in, augmentation, cie);
    cie->instructions = *in;
    return understood && !in->overrun;
}

static void visit_section(const struct section *section, fde_visitor *visit, void *context)
{
    struct cie cie = {0};
    uint64_t cie_offset = UINT64_MAX;
    bool cie_is_good = false;
    struct entry entry;
    for (struct reader rest = section->span.bytes; read_entry(section, &rest, &entry);) {
        if (entry.is_cie)
            continue;
        if (entry.cie_offset != cie_offset) {
            cie_offset = entry.cie_offset;
            cie_is_good = read_cie(section, cie_offset, &cie);
        }
        if (!cie_is_good)
            continue;
        struct reader *in = &entry.body;
        struct fde fde = {.cie = &cie, .start = read_address(section, in, cie.address_encoding)};
        fde.end = fde.start + read_number(section, in, cie.address_encoding);
        if (cie.has_augmentation_data)
            read_bytes(in, read_uleb(in));
        fde.instructions = *in;
        /* Linkers leave the FDEs of discarded functions at address 0. */
        if (!in->overrun && fde.start && fde.start < fde.end)
            visit(context, &fde);
    }
}

/* Without section headers, .eh_frame_hdr's segment still points to .eh_frame. */
static struct elf_span find_eh_frame(const struct elf_file *file, uint8_t address_size)
{
    struct elf_span named = elf_file_section_span(file, ".eh_frame");
    if (reader_left(&named.bytes))
        return named;
    struct section header = {.span = elf_file_segment_span(file, PT_GNU_EH_FRAME), .address_size = address_size};
    struct reader in = header.span.bytes;
    uint8_t version = read_u8(&in), encoding = read_u8(&in);
    read_u16(&in);
    uint64_t address = read_address(&header, &in, encoding);
    return version == 1 && !in.overrun ? (struct elf_span){elf_file_bytes_at(file, address), address} : named;
}

void frame_entries_visit(const struct elf_file *file, fde_visitor *visit, void *context)
{
    uint8_t address_size = elf_file_word_size(file);
    visit_section(&(struct section){find_eh_frame(file, address_size), false, address_size}, visit, context);
    scoped(memory) void *inflated = NULL;
    struct reader debug_frame = debug_section_load(file, ".debug_frame", &(size_t){INFLATED_SIZE_MAX}, &inflated);
    visit_section(&(struct section){{debug_frame, 0}, true, address_size}, visit, context);
}
