#include "daemon/kinds/live_allocations.h"

#include "common/hash.h"

static uint64_t key_of(const struct sample_record *sample)
{
    return hash_bytes(&sample->detail, sizeof(sample->detail), process_key(&sample->task));
}

bool live_allocations_take(struct live_allocations *live, const struct sample_record *sample,
                           struct live_allocation *out)
{
    uint32_t place = id_map_get(&live->place_of_key, key_of(sample));
    if (!place)
        return false;
    id_map_remove(&live->place_of_key, key_of(sample));
    vector_push(&live->spare, place);
    *out = live->all.at[place - 1];
    return true;
}

void live_allocations_add(struct live_allocations *live, const struct sample_record *sample,
                          struct live_allocation allocation)
{
    uint32_t place = live->spare.count ? live->spare.at[--live->spare.count] : (uint32_t)live->all.count + 1;
    vector_pad(&live->all, place);
    live->all.at[place - 1] = allocation;
    id_map_set(&live->place_of_key, key_of(sample), place);
}

void live_allocations_cleanup(struct live_allocations *live)
{
    vector_free(&live->all);
    vector_free(&live->spare);
    id_map_free(&live->place_of_key);
}
