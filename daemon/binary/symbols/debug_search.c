#include "daemon/binary/symbols/debug_search.h"

#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <sys/param.h>

#include "common/buffer.h"
#include "daemon/binary/elf/debug_section.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
    ROOTS_MAX = 64,
    CRC_STEP = 4 << 20,
    MINI_DEBUG_SIZE_MAX = 64 << 20,
    XZ_MEMORY_MAX = 128 << 20,
    XZ_STEP = 64 << 10,
};

char *path_beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return xasprintf("%.*s%.*s", slash && name[0] != '/' ? (int)(slash + 1 - path) : 0, path, PATH_MAX, name);
}

struct elf_file *debug_search_at(const struct debug_files *files, const char *path, debug_matcher *matches,
                                 void *wanted)
{
    if (!files->open || path[0] != '/' || strlen(path) >= PATH_MAX)
        return NULL;
    for (unsigned attempt = 0; attempt < ROOTS_MAX; attempt++) {
        errno = 0;
        scoped(fd) int fd = files->open(files->context, path, attempt);
        if (fd < 0 && errno == ERANGE)
            break;
        if (fd < 0)
            continue;
        scoped(elf_file) struct elf_file *candidate = NULL;
        scoped(error) struct error *unreadable = elf_file_open(fd, &candidate);
        if (!unreadable && matches(candidate, wanted))
            return take(&candidate);
    }
    return NULL;
}

static char *build_id_path(const char *build_id)
{
    return xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

static bool has_build_id(struct elf_file *candidate, void *build_id)
{
    return !strcmp(candidate->build_id, build_id);
}

/* A build ID can be set by hand, so the code must also lie where the binary's does. */
static bool is_same_build(struct elf_file *candidate, void *wanted)
{
    const struct elf_file *binary = wanted;
    if (strcmp(candidate->build_id, binary->build_id) != 0)
        return false;
    GElf_Shdr text, other;
    if (!elf_file_section(binary, ".text", &text))
        return true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(candidate->elf, section));)
        if (gelf_getshdr(section, &other) && other.sh_addr == text.sh_addr && other.sh_size == text.sh_size)
            return true;
    return false;
}

static bool has_crc(struct elf_file *candidate, void *wanted)
{
    uint32_t crc = 0;
    for (struct reader in = candidate->bytes; reader_left(&in); elf_file_rest(candidate)) {
        size_t size = MIN(reader_left(&in), CRC_STEP);
        crc = libdeflate_crc32(crc, read_bytes(&in, size), size);
    }
    return crc == *(const uint32_t *)wanted;
}

static struct elf_file *follow_debug_link(const struct debug_files *files, const struct elf_file *binary,
                                          const char *path, char **found_path)
{
    struct reader link = elf_file_section_span(binary, ".gnu_debuglink").bytes;
    const char *name = read_string(&link);
    read_bytes(&link, 3 - strlen(name) % 4);
    uint32_t crc = read_u32(&link);
    if (link.overrun || strchr(name, '/'))
        return NULL;
    static const char *const places[] = {"%s%s", "%s.debug/%s", DEBUG_ROOT "%s%s"};
    scoped(memory) char *folder = path_beside(path, "");
    for (size_t i = 0; i < COUNT_OF(places) && folder[0]; i++) {
        scoped(memory) char *candidate = xasprintf(places[i], folder, name);
        struct elf_file *found = strcmp(candidate, path) ? debug_search_at(files, candidate, has_crc, &crc) : NULL;
        if (found) {
            *found_path = take(&candidate);
            return found;
        }
    }
    return NULL;
}

struct elf_file *debug_search_separate(const struct debug_files *files, const struct elf_file *binary, const char *path,
                                       char **found_path)
{
    if (binary->build_id[0]) {
        scoped(memory) char *candidate = build_id_path(binary->build_id);
        struct elf_file *found = debug_search_at(files, candidate, is_same_build, (void *)binary);
        if (found) {
            *found_path = take(&candidate);
            return found;
        }
    }
    return follow_debug_link(files, binary, path, found_path);
}

/* DWARF 5's link to a dwz file. That file has one too, with the same checksum and no name. */
struct supplement_link {
    const char *name;
    struct reader checksum;
};

static struct supplement_link read_supplement_link(const struct elf_file *file, void **inflated)
{
    struct reader in = debug_section_load(file, ".debug_sup", &(size_t){2UL * PATH_MAX}, inflated);
    read_bytes(&in, 3); /* the version, and which of the two files this is */
    const char *name = read_string(&in);
    return (struct supplement_link){name, read_part(&in, read_uleb(&in))};
}

static bool has_supplement_checksum(struct elf_file *candidate, void *context)
{
    scoped(memory) void *inflated = NULL;
    struct supplement_link found = read_supplement_link(candidate, &inflated);
    const struct reader *wanted = context;
    return !*found.name && reader_left(&found.checksum) == reader_left(wanted) &&
           !memcmp(found.checksum.at, wanted->at, reader_left(wanted));
}

static struct elf_file *search_supplement(const struct debug_files *files, const struct elf_file *debug,
                                          const char *path)
{
    scoped(memory) void *inflated = NULL;
    struct supplement_link link = read_supplement_link(debug, &inflated);
    if (!reader_left(&link.checksum))
        return NULL;
    scoped(memory) char *by_name = path_beside(path, link.name);
    return debug_search_at(files, by_name, has_supplement_checksum, &link.checksum);
}

static bool is_package(struct elf_file *candidate, void *context __attribute__((unused)))
{
    return debug_section_exists(candidate, ".debug_cu_index");
}

struct elf_file *debug_search_package(const struct debug_files *files, const char *path)
{
    scoped(memory) char *appended = xasprintf("%s.dwp", path);
    struct elf_file *found = debug_search_at(files, appended, is_package, NULL);
    const char *suffix = strrchr(path, '.');
    if (found || !suffix || strcmp(suffix, ".debug") != 0)
        return found;
    scoped(memory) char *replaced = xasprintf("%.*s.dwp", (int)(suffix - path), path);
    return debug_search_at(files, replaced, is_package, NULL);
}

struct elf_file *debug_search_shared(const struct debug_files *files, const struct elf_file *debug, const char *path)
{
    struct reader link = elf_file_section_span(debug, ".gnu_debugaltlink").bytes;
    const char *name = read_string(&link);
    char build_id[BUILD_ID_TEXT_SIZE] = "";
    for (size_t i = 0; reader_left(&link) && i < BUILD_ID_TEXT_SIZE / 2; i++)
        snprintf(build_id + 2 * i, 3, "%02x", read_u8(&link));
    if (!build_id[0])
        return search_supplement(files, debug, path);
    scoped(memory) char *by_name = path_beside(path, name);
    scoped(memory) char *by_id = build_id_path(build_id);
    struct elf_file *found = debug_search_at(files, by_name, has_build_id, build_id);
    return found ? found : debug_search_at(files, by_id, has_build_id, build_id);
}

struct elf_file *debug_search_mini(const struct elf_file *binary)
{
    struct reader packed = elf_file_section_span(binary, ".gnu_debugdata").bytes;
    lzma_stream stream = {.next_in = packed.at, .avail_in = reader_left(&packed)};
    if (!stream.avail_in)
        return NULL;
    scoped(vector) struct buffer image = {0};
    lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
    while (result == LZMA_OK && image.count < MINI_DEBUG_SIZE_MAX) {
        stream.next_out = vector_extend(&image, XZ_STEP);
        stream.avail_out = XZ_STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        image.count -= stream.avail_out;
    }
    lzma_end(&stream);
    struct elf_file *mini = NULL;
    if (result == LZMA_STREAM_END)
        error_free(elf_file_adopt(take(&image.at), image.count, &mini));
    return mini;
}
