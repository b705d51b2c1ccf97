#include "common/id_map.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

static size_t capacity_for(const struct id_map *map, size_t count)
{
    size_t capacity = map->capacity ? map->capacity : 16;
    while (capacity / 4 * 3 < count)
        capacity *= 2;
    return capacity;
}

size_t id_map_peak_memory(const struct id_map *map, size_t more)
{
    size_t capacity = capacity_for(map, map->count + more);
    return (capacity > map->capacity ? capacity + capacity / 2 : capacity) * sizeof(*map->slots);
}

void id_map_reserve(struct id_map *map, size_t count)
{
    struct id_map larger = {.count = map->count, .capacity = capacity_for(map, count)};
    if (larger.capacity <= map->capacity)
        return;
    larger.slots = xcalloc(larger.capacity, sizeof(*larger.slots));
    id_map_each (slot, map)
        *id_map_probe(&larger, slot->key) = *slot;
    free(map->slots);
    *map = larger;
}

void id_map_remove(struct id_map *map, uint64_t key)
{
    if (!id_map_get(map, key))
        return;
    /* Later slots of the run move back, so that no probe stops short of its key. */
    size_t mask = map->capacity - 1, hole = (size_t)(id_map_probe(map, key) - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].id; i = (i + 1) & mask) {
        if (((i - id_map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].id = 0;
    map->count--;
}

void id_map_clear(struct id_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof(*map->slots));
    map->count = 0;
}

void id_map_cleanup(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}
