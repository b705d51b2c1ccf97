#include "daemon/binary/jit/perf_map.h"

#include <ctype.h>
#include <sys/param.h>

static bool read_hex(char **text, uint64_t *out)
{
    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    *out = strtoull(*text, text, 16);
    return **text == ' ' || **text == '\t';
}

/* For the line at `read_size`. A malformed one has no size, and names nothing. */
static struct code_entry parse_line(const struct code_map *map, char *line)
{
    char *rest = line;
    uint64_t start = 0, size = 0;
    if (!read_hex(&rest, &start) || !read_hex(&rest, &size))
        return (struct code_entry){0};
    uint32_t name_at = map->read_size + (uint32_t)(rest + strspn(rest, " \t") - line);
    return code_entry_of(start, size, name_at, name_at);
}

static bool read_lines(struct code_map *map, int fd, size_t memory_max)
{
    char text[CODE_READ_SIZE + 1], *line = text;
    ssize_t size = pread(fd, text, CODE_READ_SIZE, map->read_size);
    char *end = text + (size > 0 ? size : 0);
    *end = 0;
    for (char *next; code_map_has_room(map, memory_max) && (next = memchr(line, '\n', (size_t)(end - line)));
         line = next) {
        *next++ = 0;
        code_map_add(map, parse_line(map, line));
        map->read_size += (uint32_t)(next - line);
    }
    map->unfinished = parse_line(map, line);
    return line > text;
}

const struct code_format perf_map_format = {PERF_MAP_SIZE_MAX, read_lines};

static bool read_name(const struct code_entry *entry, int fd, struct buffer *name)
{
    name->count = 0;
    ssize_t size = pread(fd, vector_extend(name, CODE_NAME_MAX), CODE_NAME_MAX, entry->name_at);
    name->count = (size_t)MAX(size, 0);
    name->count = strcspn(buffer_text(name), "\r\n");
    return name->count;
}

bool perf_map_name(const struct code_map *map, int fd, uint64_t address, uint32_t least_size, uint32_t most_size,
                   struct buffer *name)
{
    /* Lines that could not be read may have taken the address over. */
    if (most_size > map->read_size && most_size - map->read_size > CODE_NAME_MAX)
        return false;
    /* A line that came later counts: a JIT that buffers its lines runs code before the file tells of it. */
    const struct code_entry *entry = code_map_find(map, address, least_size, most_size);
    return entry && read_name(entry, fd, name);
}
