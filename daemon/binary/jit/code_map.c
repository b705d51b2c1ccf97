#include "daemon/binary/jit/code_map.h"

#include <sys/param.h>

#include "common/hash.h"

enum {
    PAGE_BITS = 12,
    CODE_SIZE_MAX = 16 << 20,
    RECORD_ENTRIES_MAX = 2 * ((CODE_SIZE_MAX >> PAGE_BITS) + 1), /* a move has two places */
    GROWTH_MAX = 4096, /* entries at a time: doubling would leave up to half of the memory unused */
    TAIL_SIZE = 64,
    HISTORY_MAX = 16384,        /* entries of one page that a look-up goes through */
    ENTRIES_READ_MAX = 4 << 20, /* forgotten ones too: a short record can make thousands */
};

void code_map_cleanup(struct code_map *map)
{
    vector_free(&map->entries);
    id_map_free(&map->latest_in_page);
    *map = (struct code_map){0};
}

struct code_entry code_entry_of(uint64_t start, uint64_t size, uint32_t at, uint32_t name_at)
{
    return (struct code_entry){start, size > CODE_SIZE_MAX || start + size < start ? 0 : (uint32_t)size, at, name_at,
                               0};
}

size_t code_map_memory(const struct code_map *map)
{
    return map->entries.capacity * sizeof(struct code_entry) + map->latest_in_page.capacity * sizeof(struct id_slot);
}

bool code_map_has_room(const struct code_map *map, size_t memory_max)
{
    size_t entries = map->entries.count + RECORD_ENTRIES_MAX + GROWTH_MAX;
    return entries * sizeof(struct code_entry) + id_map_peak_memory(&map->latest_in_page, RECORD_ENTRIES_MAX) <=
           memory_max;
}

static void grow_entries(struct code_map *map)
{
    map->entries.capacity += MIN(map->entries.capacity + 1, GROWTH_MAX);
    map->entries.at = xrealloc(map->entries.at, map->entries.capacity, sizeof(*map->entries.at));
}

void code_map_add(struct code_map *map, struct code_entry entry)
{
    for (uint64_t page = entry.start >> PAGE_BITS; entry.size && page <= (entry.start + entry.size - 1) >> PAGE_BITS;
         page++) {
        entry.earlier = id_map_get(&map->latest_in_page, page);
        if (map->entries.count == map->entries.capacity)
            grow_entries(map);
        map->entries.at[map->entries.count++] = entry;
        id_map_set(&map->latest_in_page, page, (uint32_t)map->entries.count);
    }
}

static uint64_t hash_tail(const struct code_map *map, int fd)
{
    char tail[TAIL_SIZE];
    size_t size = MIN(sizeof(tail), map->read_size);
    return size && pread(fd, tail, size, (off_t)(map->read_size - size)) == (ssize_t)size ? hash_bytes(tail, size, 0)
                                                                                          : 0;
}

bool code_map_may_read_on(const struct code_map *map, const struct code_format *format)
{
    return map->read_size < format->size_max && map->forgotten + map->entries.count < ENTRIES_READ_MAX;
}

bool code_map_refresh(struct code_map *map, const struct code_format *format, int fd, size_t memory_max)
{
    if (hash_tail(map, fd) != map->tail_hash)
        code_map_cleanup(map);
    while (code_map_may_read_on(map, format) && format->read_some(map, fd, memory_max))
        ;
    map->tail_hash = hash_tail(map, fd);
    return code_map_has_room(map, memory_max) || !code_map_may_read_on(map, format);
}

void code_map_forget_older_half(struct code_map *map)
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

const struct code_entry *code_map_find(const struct code_map *map, uint64_t address, uint32_t least_size,
                                       uint32_t most_size)
{
    if (most_size > map->read_size && address - map->unfinished.start < map->unfinished.size)
        return NULL;
    const struct code_entry *candidate = NULL, *first_after = NULL;
    uint32_t place = id_map_get(&map->latest_in_page, address >> PAGE_BITS);
    for (int steps = 0; place; place = map->entries.at[place - 1].earlier) {
        const struct code_entry *entry = &map->entries.at[place - 1];
        if (++steps > HISTORY_MAX)
            return NULL;
        if (address - entry->start >= entry->size)
            continue;
        if (entry->at >= most_size) {
            first_after = entry;
            continue;
        }
        if (candidate)
            return NULL;
        candidate = entry;
        if (entry->at < least_size)
            break;
    }
    /* Unless a record is known to have been in force, a forgotten one may have been. */
    if (!place && map->forgotten)
        return NULL;
    return candidate ? candidate : first_after;
}
