/* An untrusted ELF file, mapped: what the unwind tables and the names both need from it. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "common/error.h"
#include "common/reader.h"
#include "common/vector.h"

enum {
    BUILD_ID_TEXT_SIZE = 129
};

struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    struct reader bytes;               /* the whole file */
    VECTOR(GElf_Phdr) segments;        /* PT_LOAD */
    char build_id[BUILD_ID_TEXT_SIZE]; /* hexadecimal, or "" */
    void *image;                       /* owned, if the file is in memory and not mapped */
};

/* Bytes of the file with the address that they load at. */
struct elf_span {
    struct reader bytes;
    uint64_t address;
};

/* The descriptor stays the caller's, and may be closed at once. */
struct error *elf_file_open(int fd, struct elf_file **out);
/* Takes over a file in memory from malloc, even on failure. */
struct error *elf_file_adopt(void *image, size_t size, struct elf_file **out);
void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(elf_file, struct elf_file *, elf_file_close)

/* Lets the kernel take back the pages read so far. They return on their next use. */
void elf_file_rest(const struct elf_file *file);

static inline uint8_t elf_file_word_size(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/* As much of a range of offsets as the file has. */
struct reader elf_file_part(const struct elf_file *file, uint64_t offset, uint64_t size);
/* NULL if there is no such section, or it has no bytes in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Empty if absent or compressed. */
struct elf_span elf_file_section_span(const struct elf_file *file, const char *name);
/* The first segment of a type; empty if absent. */
struct elf_span elf_file_segment_span(const struct elf_file *file, uint32_t type);
/* From an address to the end of its segment; empty if nothing loads there. */
struct reader elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* False only if the file does not export the name. This takes constant time, where a search reads megabytes. */
bool elf_file_may_export(const struct elf_file *file, const char *name);

/* Between file offsets and addresses, in executable segments. */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Tells files apart, whatever their build IDs say. */
uint64_t elf_file_content_hash(const struct elf_file *file);
