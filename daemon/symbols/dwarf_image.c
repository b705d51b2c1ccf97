#include "daemon/symbols/dwarf_image.h"

#include <libdeflate.h>
#include <zstd.h>

enum {
    INFLATED_SIZE_MAX = 512 << 20, /* of a file's sections together */
    INFLATION_MAX = 1032,          /* the most that zlib can do */
    COMPRESSED_BY_ZSTD = 2,
    SECTION_NAME_SIZE = 32,
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
};

static bool inflate_into(void *out, const GElf_Chdr *header, struct reader in)
{
    if (header->ch_type == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, header->ch_size, in.at, reader_left(&in)) == header->ch_size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && header->ch_type == ELFCOMPRESS_ZLIB &&
                !libdeflate_zlib_decompress(inflater, in.at, reader_left(&in), out, header->ch_size, NULL);
    libdeflate_free_decompressor(inflater);
    return done;
}

static struct reader load_section(const struct elf_file *file, const char *name, size_t *allowance, void **inflated)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (!section)
        return reader_of(NULL, 0);
    struct reader bytes = elf_file_part(file, header.sh_offset, header.sh_size);
    if (!(header.sh_flags & SHF_COMPRESSED))
        return bytes;
    GElf_Chdr packing;
    read_bytes(&bytes, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    if (!gelf_getchdr(section, &packing) || packing.ch_size > *allowance ||
        packing.ch_size / INFLATION_MAX > reader_left(&bytes))
        return reader_of(NULL, 0);
    /* Without the memory for this, there are still symbols to go by. */
    scoped(memory) void *out = malloc(packing.ch_size);
    if (out && inflate_into(out, &packing, bytes)) {
        *allowance -= packing.ch_size;
        *inflated = take(&out);
    }
    elf_file_rest(file);
    return reader_of(*inflated, packing.ch_size);
}

/* libdw trusts that a string ends before its section does. */
static void trim_to_last_string(struct reader *strings)
{
    const uint8_t *last = memrchr(strings->at, 0, reader_left(strings));
    strings->end = last ? last + 1 : strings->at;
}

void dwarf_image_load(struct dwarf_image *image, const struct elf_file *file, const char *suffix)
{
    size_t allowance = INFLATED_SIZE_MAX;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        scoped(memory) char *name = xasprintf("%s%s", section_names[i], suffix);
        image->sections[i] = load_section(file, name, &allowance, &image->inflated[i]);
    }
    trim_to_last_string(&image->sections[DEBUG_STR]);
    trim_to_last_string(&image->sections[DEBUG_LINE_STR]);
}

enum {
    NAMES_SECTION = 1,
    FIRST_SECTION,
    SECTION_COUNT = FIRST_SECTION + DEBUG_SECTION_COUNT,
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[SECTION_COUNT][SECTION_NAME_SIZE];
};

/* Each section starts as one byte of no meaning. */
static struct headers *make_headers(void)
{
    struct headers *headers = xcalloc(1, sizeof(*headers));
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct headers, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES_SECTION,
    };
    headers->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct headers, names), .sh_size = sizeof(headers->names)};
    for (uint32_t i = FIRST_SECTION; i < SECTION_COUNT; i++) {
        snprintf(headers->names[i], SECTION_NAME_SIZE, "%s", section_names[i - FIRST_SECTION]);
        headers->sections[i] = (Elf64_Shdr){.sh_name = i * SECTION_NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
    }
    return headers;
}

bool dwarf_image_begin(struct dwarf_image *image)
{
    if (!image->headers) {
        image->headers = make_headers();
        image->elf = elf_memory(image->headers, sizeof(struct headers));
    }
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(image->elf, FIRST_SECTION + i), NULL);
        /* libdw refuses a file of strings alone, which dwz may write. The byte of .debug_line stays to satisfy it. */
        if (data && (i != DEBUG_LINE || reader_left(&image->sections[i]))) {
            data->d_buf = (void *)image->sections[i].at;
            data->d_size = reader_left(&image->sections[i]);
        }
    }
    dwarf_end(image->dwarf);
    image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    return image->dwarf;
}

void dwarf_image_keep_lines(struct dwarf_image *image)
{
    dwarf_end(take(&image->dwarf));
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (i != DEBUG_LINE && i != DEBUG_LINE_STR && i != DEBUG_STR) {
            free(take(&image->inflated[i]));
            image->sections[i] = reader_of(NULL, 0);
        }
    }
}

void dwarf_image_cleanup(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    free(image->headers);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        free(image->inflated[i]);
    *image = (struct dwarf_image){0};
}
