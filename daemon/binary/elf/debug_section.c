#include "daemon/binary/elf/debug_section.h"

#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include "common/hash.h"

enum {
    INFLATION_MAX = 1032, /* the most that zlib can do */
    COMPRESSED_BY_ZSTD = 2,
    CACHED_SIZE_MIN = 256 << 10,
};

static uint64_t shortages;

uint64_t debug_section_shortages(void)
{
    return shortages;
}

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

/* Older tools rename a section that they compress, from `.debug_info` to `.zdebug_info`. */
static Elf_Scn *find_renamed(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    scoped(memory) char *renamed = xasprintf(".z%s", name + 1);
    return elf_file_section(file, renamed, header);
}

bool debug_section_exists(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header) || find_renamed(file, name, &header);
}

static bool inflate_into_cache(const GElf_Chdr *header, struct reader in, const struct cache_files *cache,
                               struct cached_bytes *out)
{
    if (!cache || !cache->open || header->ch_size < CACHED_SIZE_MIN)
        return false;
    uint64_t key = hash_bytes(in.at, reader_left(&in), header->ch_size);
    if (cached_bytes_find(cache, key, out))
        return true;
    if (cached_bytes_create(cache, key, header->ch_size, out) && inflate_into(out->at, header, in))
        cached_bytes_seal(out);
    else
        cached_bytes_cleanup(out);
    return out->at;
}

struct reader debug_section_load(const struct elf_file *file, const char *name, size_t *allowance, void **inflated)
{
    return debug_section_load_cached(file, name, allowance, inflated, NULL, &(struct cached_bytes){0});
}

struct reader debug_section_load_cached(const struct elf_file *file, const char *name, size_t *allowance,
                                        void **inflated, const struct cache_files *cache, struct cached_bytes *cached)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (!section && !find_renamed(file, name, &header))
        return reader_of(NULL, 0);
    struct reader bytes = elf_file_part(file, header.sh_offset, header.sh_size);
    if (section && !(header.sh_flags & SHF_COMPRESSED))
        return bytes;
    GElf_Chdr packing = {.ch_type = ELFCOMPRESS_ZLIB};
    read_bytes(&bytes, section ? gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT) : strlen("ZLIB"));
    if (!section)
        packing.ch_size = be64toh(read_u64(&bytes));
    if ((section && !gelf_getchdr(section, &packing)) || !packing.ch_size || packing.ch_size > *allowance ||
        packing.ch_size / INFLATION_MAX > reader_left(&bytes))
        return reader_of(NULL, 0);
    if (inflate_into_cache(&packing, bytes, cache, cached)) {
        *allowance -= packing.ch_size;
        elf_file_rest(file);
        return reader_of(cached->at, cached->size);
    }
    /* Without the memory for this, there are still symbols to go by. */
    scoped(memory) void *out = malloc(packing.ch_size);
    shortages += !out;
    if (out && inflate_into(out, &packing, bytes)) {
        *allowance -= packing.ch_size;
        *inflated = take(&out);
    }
    elf_file_rest(file);
    return reader_of(*inflated, packing.ch_size);
}
