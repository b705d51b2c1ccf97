#include "daemon/binary/symbols/dwarf_image.h"

#include "daemon/binary/elf/debug_section.h"

enum {
    SECTION_NAME_SIZE = 32,
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
};

/* libdw trusts that a string ends before its section does. */
static void trim_to_last_string(struct reader *strings)
{
    const uint8_t *last = memrchr(strings->at, 0, reader_left(strings));
    strings->end = last ? last + 1 : strings->at;
}

void dwarf_image_load(struct dwarf_image *image, const struct elf_file *file, const char *suffix,
                      const struct cache_files *cache)
{
    size_t allowance = INFLATED_SIZE_MAX;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        scoped(memory) char *name = xasprintf("%s%s", section_names[i], suffix);
        image->sections[i] =
            debug_section_load_cached(file, name, &allowance, &image->inflated[i], cache, &image->cached[i]);
    }
    trim_to_last_string(&image->sections[DEBUG_STR]);
    trim_to_last_string(&image->sections[DEBUG_LINE_STR]);
}

void dwarf_image_rest(const struct dwarf_image *image)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        cached_bytes_rest(&image->cached[i]);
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

static void point_at(Elf_Data *data, struct reader bytes)
{
    if (!data)
        return;
    data->d_buf = (void *)bytes.at;
    data->d_size = reader_left(&bytes);
}

bool dwarf_image_begin(struct dwarf_image *image)
{
    if (!image->headers) {
        image->headers = make_headers();
        image->elf = elf_memory(image->headers, sizeof(struct headers));
    }
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        /* libdw refuses a file of strings alone, which dwz may write. The byte of .debug_line stays to satisfy it. */
        if (i == DEBUG_LINE && !reader_left(&image->sections[i]))
            continue;
        /* Which of the two it reads depends on its version. */
        Elf_Scn *section = elf_getscn(image->elf, FIRST_SECTION + i);
        point_at(elf_getdata(section, NULL), image->sections[i]);
        point_at(elf_rawdata(section, NULL), image->sections[i]);
    }
    dwarf_end(image->dwarf);
    image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    return image->dwarf;
}

void dwarf_image_cleanup(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    free(image->headers);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        free(image->inflated[i]);
        cached_bytes_cleanup(&image->cached[i]);
    }
    *image = (struct dwarf_image){0};
}
