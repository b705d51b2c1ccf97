#include "daemon/binary/elf/elf_file.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "common/hash.h"

enum {
    SEGMENTS_MAX = 4096,
    HASH_WHOLE_MAX = 8 << 20,
    HASH_END_SIZE = 64 << 10,
};

struct reader elf_file_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct reader rest = reader_from(file->bytes, offset);
    return reader_of(rest.at, MIN(size, reader_left(&rest)));
}

static void find_build_id(struct elf_file *file, struct reader notes, uint64_t alignment)
{
    const uint8_t *start = notes.at;
    while (reader_left(&notes) && !file->build_id[0]) {
        uint32_t name_size = read_u32(&notes), id_size = read_u32(&notes), type = read_u32(&notes);
        const char *name = read_bytes(&notes, name_size);
        read_bytes(&notes, -(uint64_t)(notes.at - start) % alignment);
        const uint8_t *id = read_bytes(&notes, id_size);
        if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            for (size_t i = 0; i < id_size && i < BUILD_ID_TEXT_SIZE / 2; i++)
                snprintf(file->build_id + 2 * i, 3, "%02x", id[i]);
        read_bytes(&notes, -(uint64_t)(notes.at - start) % alignment);
    }
}

static struct error *read_layout(struct elf_file *file)
{
    size_t count = 0;
    if (elf_getphdrnum(file->elf, &count) || count > SEGMENTS_MAX)
        return error_new("bad ELF program headers");
    /* The section goes first: a debug file keeps the program headers of its binary, whose offsets mean nothing. */
    find_build_id(file, elf_file_section_span(file, ".note.gnu.build-id").bytes, 4);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file->elf, (int)i, &segment))
            return error_new("bad ELF program header: %s", elf_errmsg(-1));
        if (segment.p_type == PT_LOAD)
            vector_push(&file->segments, segment);
        else if (segment.p_type == PT_NOTE)
            find_build_id(file, elf_file_part(file, segment.p_offset, segment.p_filesz), segment.p_align == 8 ? 8 : 4);
    }
    return NULL;
}

static struct error *read_file(struct elf_file *file)
{
    if (!file->elf || !gelf_getehdr(file->elf, &file->header) || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_new("not an ELF file");
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    file->bytes = reader_of(bytes, size);
    elf_cntl(file->elf, ELF_C_FDDONE);
    return read_layout(file);
}

struct error *elf_file_open(int fd, struct elf_file **out)
{
    elf_version(EV_CURRENT);
    scoped(elf_file) struct elf_file *file = xcalloc(1, sizeof(*file));
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    TRY(read_file(file));
    *out = take(&file);
    return NULL;
}

struct error *elf_file_adopt(void *image, size_t size, struct elf_file **out)
{
    elf_version(EV_CURRENT);
    scoped(elf_file) struct elf_file *file = xcalloc(1, sizeof(*file));
    file->image = image;
    file->elf = elf_memory(image, size);
    TRY(read_file(file));
    *out = take(&file);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    vector_free(&file->segments);
    free(file->image);
    free(file);
}

void elf_file_rest(const struct elf_file *file)
{
    if (!file->image)
        madvise((void *)file->bytes.at, reader_left(&file->bytes), MADV_DONTNEED);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    if (elf_getshdrstrndx(file->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names, header->sh_name);
        if (found && !strcmp(found, name))
            return section;
    }
    return NULL;
}

struct elf_span elf_file_section_span(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    const Elf_Data *data = section && !(header.sh_flags & SHF_COMPRESSED) ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return (struct elf_span){reader_of(NULL, 0), 0};
    return (struct elf_span){reader_of(data->d_buf, data->d_size), header.sh_addr};
}

struct elf_span elf_file_segment_span(const struct elf_file *file, uint32_t type)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == type)
            return (struct elf_span){elf_file_part(file, segment.p_offset, segment.p_filesz), segment.p_vaddr};
    return (struct elf_span){reader_of(NULL, 0), 0};
}

struct reader elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    vector_each (segment, &file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (into < segment->p_filesz)
            return elf_file_part(file, segment->p_offset + into, segment->p_filesz - into);
    }
    return reader_of(NULL, 0);
}

bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    vector_each (segment, &file->segments) {
        if ((segment->p_flags & PF_X) && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    vector_each (segment, &file->segments) {
        if ((segment->p_flags & PF_X) && address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

static uint64_t hash_part(struct reader part, uint64_t seed)
{
    return hash_bytes(part.at, reader_left(&part), seed);
}

/* Reading all of a large file would cost more than profiling it. Its ends and what names come from stand for it. */
uint64_t elf_file_content_hash(const struct elf_file *file)
{
    size_t size = reader_left(&file->bytes);
    if (size <= HASH_WHOLE_MAX)
        return hash_part(file->bytes, 0);
    uint64_t hash = hash_part(elf_file_part(file, 0, HASH_END_SIZE), size);
    hash = hash_part(elf_file_part(file, size - HASH_END_SIZE, HASH_END_SIZE), hash);
    static const char *const telling[] = {".eh_frame_hdr", ".dynsym", ".dynstr", ".symtab", ".strtab", ".gopclntab"};
    for (size_t i = 0; i < COUNT_OF(telling); i++)
        hash = hash_part(elf_file_section_span(file, telling[i]).bytes, hash);
    return hash;
}

/* The Bloom filter of .gnu.hash, which the dynamic loader asks first too. */
bool elf_file_may_export(const struct elf_file *file, const char *name)
{
    struct reader in = elf_file_section_span(file, ".gnu.hash").bytes;
    read_u64(&in); /* the number of buckets, and the first symbol */
    uint32_t words = read_u32(&in), shift = read_u32(&in), hash = (uint32_t)elf_gnu_hash(name);
    if (elf_file_word_size(file) != 8 || !words || shift >= 32)
        return true;
    read_bytes(&in, sizeof(uint64_t) * (hash / 64 % words));
    uint64_t word = read_u64(&in);
    return in.overrun || (word >> hash % 64 & word >> (hash >> shift) % 64 & 1);
}
