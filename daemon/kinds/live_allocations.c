#include "daemon/kinds/live_allocations.h"

#include "common/hash.h"

static uint64_t key_of(const struct sample_record *sample)
{
    return hash_bytes(&sample->key, sizeof(sample->key), process_key(&sample->task));
}

bool live_blocks_take(struct live_blocks *blocks, const struct sample_record *sample, struct live_block *out)
{
    uint32_t place = id_map_get(&blocks->place_of_key, key_of(sample));
    if (!place)
        return false;
    id_map_remove(&blocks->place_of_key, key_of(sample));
    vector_push(&blocks->spare, place);
    *out = blocks->all.at[place - 1];
    return true;
}

void live_blocks_add(struct live_blocks *blocks, const struct sample_record *sample, struct live_block block)
{
    uint32_t place = blocks->spare.count ? blocks->spare.at[--blocks->spare.count] : (uint32_t)blocks->all.count + 1;
    vector_pad(&blocks->all, place);
    blocks->all.at[place - 1] = block;
    id_map_set(&blocks->place_of_key, key_of(sample), place);
}

void live_blocks_cleanup(struct live_blocks *blocks)
{
    vector_free(&blocks->all);
    vector_free(&blocks->spare);
    id_map_free(&blocks->place_of_key);
}
