#include "daemon/runtimes/perf_map.h"

#include <ctype.h>
#include <sys/param.h>

#include "common/hash.h"

enum {
    PAGE_BITS = 12,
    CODE_SIZE_MAX = 16 << 20,
    NAME_LENGTH_MAX = 1024,
    LINE_MAX_SIZE = 64 << 10,
    TAIL_SIZE = 64,
    HISTORY_MAX = 16384,        /* entries of one page that a look-up goes through */
    ENTRIES_READ_MAX = 4 << 20, /* forgotten ones too: a short line can make thousands */
};

void perf_map_cleanup(struct perf_map *map)
{
    vector_free(&map->entries);
    id_map_free(&map->latest_in_page);
    *map = (struct perf_map){0};
}

static bool read_hex(char **text, uint64_t *out)
{
    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    *out = strtoull(*text, text, 16);
    return **text == ' ' || **text == '\t';
}

/* For the line at `read_size`. A malformed one has no size, and names nothing. */
static struct perf_map_entry parse_line(const struct perf_map *map, char *line)
{
    char *rest = line;
    uint64_t start = 0, size = 0;
    if (!read_hex(&rest, &start) || !read_hex(&rest, &size) || size > CODE_SIZE_MAX || start + size < start)
        return (struct perf_map_entry){0};
    return (struct perf_map_entry){start, (uint32_t)size,
                                   map->read_size + (uint32_t)(rest + strspn(rest, " \t") - line), 0};
}

static void add_entry(struct perf_map *map, struct perf_map_entry entry)
{
    for (uint64_t page = entry.start >> PAGE_BITS; entry.size && page <= (entry.start + entry.size - 1) >> PAGE_BITS;
         page++) {
        entry.earlier = id_map_get(&map->latest_in_page, page);
        vector_push(&map->entries, entry);
        id_map_set(&map->latest_in_page, page, (uint32_t)map->entries.count);
    }
}

/* False once there is no whole line left, or no room. */
static bool read_lines(struct perf_map *map, int fd, size_t entries_max)
{
    char text[LINE_MAX_SIZE + 1], *line = text;
    ssize_t size = pread(fd, text, LINE_MAX_SIZE, map->read_size);
    char *end = text + (size > 0 ? size : 0);
    *end = 0;
    for (char *next; map->entries.count < entries_max && (next = memchr(line, '\n', (size_t)(end - line)));
         line = next) {
        *next++ = 0;
        add_entry(map, parse_line(map, line));
        map->read_size += (uint32_t)(next - line);
    }
    map->unfinished = parse_line(map, line);
    return line > text;
}

static uint64_t hash_tail(const struct perf_map *map, int fd)
{
    char tail[TAIL_SIZE];
    size_t size = MIN(sizeof(tail), map->read_size);
    return size && pread(fd, tail, size, (off_t)(map->read_size - size)) == (ssize_t)size ? hash_bytes(tail, size, 0)
                                                                                          : 0;
}

static bool may_read_on(const struct perf_map *map)
{
    return map->read_size < PERF_MAP_SIZE_MAX && map->forgotten + map->entries.count < ENTRIES_READ_MAX;
}

bool perf_map_refresh(struct perf_map *map, int fd, size_t entries_max)
{
    if (hash_tail(map, fd) != map->tail_hash)
        perf_map_cleanup(map);
    while (may_read_on(map) && read_lines(map, fd, entries_max))
        ;
    map->tail_hash = hash_tail(map, fd);
    return map->entries.count < entries_max || !may_read_on(map);
}

void perf_map_forget_older_half(struct perf_map *map)
{
    size_t kept = map->entries.count / 2;
    uint32_t gone = (uint32_t)(map->entries.count - kept);
    memmove(map->entries.at, map->entries.at + gone, kept * sizeof(*map->entries.at));
    map->entries.count = kept;
    map->forgotten += gone;
    vector_shrink(&map->entries);
    vector_each (entry, &map->entries)
        entry->earlier -= MIN(entry->earlier, gone);
    /* Filling a table that grows, in the order of another's slots, would take quadratic time. */
    struct id_map latest = {0};
    id_map_reserve(&latest, MIN(kept, map->latest_in_page.count));
    id_map_each (page, &map->latest_in_page)
        if (page->id > gone)
            id_map_set(&latest, page->key, page->id - gone);
    id_map_free(&map->latest_in_page);
    map->latest_in_page = latest;
}

static bool read_name(const struct perf_map_entry *entry, int fd, struct buffer *name)
{
    name->count = 0;
    ssize_t size = pread(fd, vector_extend(name, NAME_LENGTH_MAX), NAME_LENGTH_MAX, entry->name_at);
    name->count = (size_t)MAX(size, 0);
    name->count = strcspn(buffer_text(name), "\r\n");
    return name->count;
}

bool perf_map_name(const struct perf_map *map, int fd, uint64_t address, uint32_t least_size, uint32_t most_size,
                   struct buffer *name)
{
    /* Lines that could not be read may have taken the address over. */
    if (most_size > map->read_size &&
        (most_size - map->read_size > NAME_LENGTH_MAX || address - map->unfinished.start < map->unfinished.size))
        return false;
    const struct perf_map_entry *candidate = NULL, *first_after = NULL;
    uint32_t place = id_map_get(&map->latest_in_page, address >> PAGE_BITS);
    for (int steps = 0; place; place = map->entries.at[place - 1].earlier) {
        const struct perf_map_entry *entry = &map->entries.at[place - 1];
        if (++steps > HISTORY_MAX)
            return false;
        if (address - entry->start >= entry->size)
            continue;
        if (entry->name_at >= most_size) {
            first_after = entry;
            continue;
        }
        if (candidate)
            return false;
        candidate = entry;
        if (entry->name_at < least_size)
            break;
    }
    /* Unless a line is known to have been in force, a forgotten one may have been. */
    if (!place && map->forgotten)
        return false;
    /* A JIT that buffers its lines runs code before the file tells of it. */
    candidate = candidate ? candidate : first_after;
    return candidate && read_name(candidate, fd, name);
}
