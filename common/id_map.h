/* A hash index from 64-bit keys to nonzero 32-bit ids, usually positions in a vector. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_slot {
    uint64_t key;
    uint32_t id; /* 0 in a free slot */
} __attribute__((packed, aligned(4)));

struct id_map {
    struct id_slot *slots;
    size_t count, capacity; /* the capacity is a power of two */
};

void id_map_reserve(struct id_map *map, size_t count);
/* The most bytes that it has at one time while it takes so many more keys. */
size_t id_map_peak_memory(const struct id_map *map, size_t more);
void id_map_remove(struct id_map *map, uint64_t key);
/* Empties the map and keeps its memory. */
void id_map_clear(struct id_map *map);
void id_map_cleanup(struct id_map *map);
#define id_map_free(map) id_map_cleanup(map)

static inline size_t id_map_home(const struct id_map *map, uint64_t key)
{
    unsigned __int128 product = (unsigned __int128)key * 0x9e3779b97f4a7c15;
    return (size_t)((uint64_t)(product >> 64) ^ ((uint64_t)product >> 32)) & (map->capacity - 1);
}

static inline struct id_slot *id_map_probe(const struct id_map *map, uint64_t key)
{
    size_t i = id_map_home(map, key);
    while (map->slots[i].id && map->slots[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

static inline void id_map_prefetch(const struct id_map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->slots[id_map_home(map, key)]);
}

/* The bytes that the map would grow by, to take another key. */
static inline size_t id_map_next_growth(const struct id_map *map)
{
    return map->count < map->capacity / 4 * 3 ? 0 : (map->capacity ? map->capacity : 16) * sizeof(*map->slots);
}

/* 0 if the key is absent. */
static inline uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    return map->count ? id_map_probe(map, key)->id : 0;
}

/* The id that the key has; a new key gets `fresh`. */
static inline uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t fresh)
{
    if (map->count >= map->capacity / 4 * 3)
        id_map_reserve(map, map->count + 1);
    struct id_slot *slot = id_map_probe(map, key);
    if (!slot->id) {
        *slot = (struct id_slot){key, fresh};
        map->count++;
    }
    return slot->id;
}

static inline void id_map_set(struct id_map *map, uint64_t key, uint32_t id)
{
    if (id_map_intern(map, key, id) != id)
        id_map_probe(map, key)->id = id;
}

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

#define id_map_each(slot, map)                                                                                         \
    for (struct id_slot *slot = (map)->slots; (slot) && (slot) < (map)->slots + (map)->capacity; (slot)++)             \
        if ((slot)->id)
