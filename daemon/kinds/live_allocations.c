#include "daemon/kinds/live_allocations.h"

#include <sys/param.h>

#include "common/hash.h"
#include "common/process.h"
#include "daemon/capture/kernel_clock.h"

enum {
    SHARDS = 16, /* a map that grows needs its old slots and its new ones at once, so each is kept small */
    SITE_BYTES = sizeof(struct allocation_site) + 3 * sizeof(struct id_slot),
    BLOCK_HEADER = 16,
};

struct process_heap {
    u64 process;
    uint32_t pid;
    int64_t found_gone; /* or 0 */
    size_t bytes;
    struct heap_size size;
    struct id_map site_of_address[SHARDS];
};

static struct id_map *shard_of(struct process_heap *heap, u64 address)
{
    return &heap->site_of_address[hash_bytes(&address, sizeof(address), 0) % SHARDS];
}

static uint64_t hash_site(const struct live_allocation *allocation)
{
    return hash_bytes(allocation, sizeof(*allocation), 0);
}

static void charge(struct live_allocations *live, struct process_heap *heap, ptrdiff_t bytes)
{
    live->bytes += (size_t)bytes;
    heap->bytes += (size_t)bytes;
}

static u64 size_with_headers(const struct live_allocation *allocation)
{
    return allocation->weight + (u64)allocation->count * BLOCK_HEADER;
}

static void release_site(struct live_allocations *live, struct process_heap *heap, uint32_t place)
{
    struct allocation_site *site = &live->sites.at[place - 1];
    heap->size.live -= size_with_headers(&site->allocation);
    if (--site->users)
        return;
    id_map_remove(&live->site_of_hash, hash_site(&site->allocation));
    vector_push(&live->spare_sites, place);
    charge(live, heap, -SITE_BYTES);
}

bool live_allocations_take(struct live_allocations *live, const struct sample_record *sample, u64 address,
                           struct live_allocation *out)
{
    live->latest = (int64_t)sample->time;
    uint32_t heap_place = id_map_get(&live->heap_of_process, process_key(&sample->task));
    if (!heap_place)
        return false;
    struct process_heap *heap = &live->heaps.at[heap_place - 1];
    uint32_t place = id_map_get(shard_of(heap, address), address);
    if (!place)
        return false;
    id_map_remove(shard_of(heap, address), address);
    *out = live->sites.at[place - 1].allocation;
    release_site(live, heap, place);
    return true;
}

static struct process_heap *heap_of(struct live_allocations *live, const struct task_identity *task)
{
    uint32_t place = id_map_intern(&live->heap_of_process, process_key(task), (uint32_t)live->heaps.count + 1);
    if (place > live->heaps.count)
        vector_push(&live->heaps, {.process = process_key(task), .pid = task->pid});
    return &live->heaps.at[place - 1];
}

static uint32_t add_site(struct live_allocations *live, struct live_allocation allocation)
{
    uint32_t place =
        live->spare_sites.count ? live->spare_sites.at[--live->spare_sites.count] : (uint32_t)live->sites.count + 1;
    vector_pad(&live->sites, place);
    live->sites.at[place - 1] = (struct allocation_site){.allocation = allocation};
    id_map_set(&live->site_of_hash, hash_site(&allocation), place);
    return place;
}

bool live_allocations_add(struct live_allocations *live, const struct sample_record *sample, u64 address,
                          struct live_allocation allocation, size_t room)
{
    struct process_heap *heap = heap_of(live, &sample->task);
    struct id_map *shard = shard_of(heap, address);
    uint32_t place = id_map_get(&live->site_of_hash, hash_site(&allocation));
    size_t more = (place ? 0 : SITE_BYTES) + id_map_next_growth(shard);
    if (more && heap->bytes + more > (room - MIN(live->bytes - heap->bytes, room)) / 8 * 7)
        return false;
    charge(live, heap, (ptrdiff_t)more);
    place = place ? place : add_site(live, allocation);
    live->sites.at[place - 1].users++;
    heap->size.live += size_with_headers(&allocation);
    heap->size.held = MAX(heap->size.held, heap->size.live);
    id_map_set(shard, address, place);
    return true;
}

static void empty_heap(struct live_allocations *live, struct process_heap *heap)
{
    for (struct id_map *shard = heap->site_of_address; shard < heap->site_of_address + SHARDS; shard++) {
        id_map_each (slot, shard)
            release_site(live, heap, slot->id);
        charge(live, heap, -(ptrdiff_t)(shard->capacity * sizeof(struct id_slot)));
        id_map_free(shard);
    }
}

void live_allocations_take_all(struct live_allocations *live, const struct sample_record *sample,
                               allocations_visitor *visit, void *context)
{
    uint32_t heap_place = id_map_get(&live->heap_of_process, process_key(&sample->task));
    if (!heap_place)
        return;
    struct process_heap *heap = &live->heaps.at[heap_place - 1];
    /* A site has a thread, so all its users are in this process. */
    for (struct id_map *shard = heap->site_of_address; shard < heap->site_of_address + SHARDS; shard++) {
        id_map_each (slot, shard) {
            struct allocation_site *site = &live->sites.at[slot->id - 1];
            if (!site->was_visited)
                visit(context, &site->allocation, site->users);
            site->was_visited = true;
        }
    }
    empty_heap(live, heap);
    id_map_remove(&live->heap_of_process, heap->process);
    *heap = live->heaps.at[--live->heaps.count];
    if (heap_place <= live->heaps.count)
        id_map_set(&live->heap_of_process, heap->process, heap_place);
}

struct heap_size *live_allocations_size(struct live_allocations *live, const struct sample_record *sample)
{
    return &heap_of(live, &sample->task)->size;
}

void live_allocations_sweep(struct live_allocations *live)
{
    uint32_t kept = 0;
    id_map_clear(&live->heap_of_process);
    vector_each (heap, &live->heaps) {
        if (heap->found_gone && heap->found_gone < live->latest) {
            empty_heap(live, heap);
            continue;
        }
        if (!heap->found_gone && process_is_gone(heap->pid))
            heap->found_gone = kernel_clock_now(CLOCK_BOOTTIME);
        live->heaps.at[kept++] = *heap;
        id_map_set(&live->heap_of_process, heap->process, kept);
    }
    live->heaps.count = kept;
}

void live_allocations_cleanup(struct live_allocations *live)
{
    vector_each (heap, &live->heaps)
        empty_heap(live, heap);
    vector_free(&live->heaps);
    vector_free(&live->sites);
    vector_free(&live->spare_sites);
    id_map_free(&live->heap_of_process);
    id_map_free(&live->site_of_hash);
}
