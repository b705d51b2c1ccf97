#include "daemon/pipeline/open_blocks.h"

#include "common/hash.h"

enum {
    BLOCK_BYTES_MAX = 4 << 20
};

struct open_block {
    uint64_t key;
    uint32_t serial;
    const struct sample_kind *kind;
    int64_t slot_start, row;
    char program[NAME_SIZE];
    struct block_builder builder;
    size_t written_samples;
};

static struct open_block *block_for(struct open_blocks *blocks, const struct sample_kind *kind, const char *program,
                                    int64_t time)
{
    int64_t slot_start = slot_floor(time, TIER_FINE);
    uint64_t key = hash_string(program, (uint64_t)slot_start + (uintptr_t)kind);
    uint32_t place = id_map_intern(&blocks->place_of_key, key, (uint32_t)blocks->all.count + 1);
    if (place > blocks->all.count) {
        vector_push(&blocks->all,
                    {.key = key, .serial = ++blocks->last_serial, .kind = kind, .slot_start = slot_start});
        snprintf(vector_last(&blocks->all)->program, NAME_SIZE, "%s", program);
    }
    return &blocks->all.at[place - 1];
}

void open_blocks_add(struct open_blocks *blocks, const struct sample_kind *kind, const struct new_sample *sample)
{
    struct open_block *block = block_for(blocks, kind, sample->thread.program, sample->time);
    struct known_stack *stack = sample->stack;
    if (stack->block_serial != block->serial) {
        stack->block_serial = block->serial;
        stack->place_in_block = block_add_stack(&block->builder, sample->locations, stack->depth);
    }
    uint32_t owner = labelled_owners_add(&block->builder.labels, sample->thread.id, sample->labels);
    vector_push(&block->builder.samples, {sample->time, sample->weight, owner, stack->place_in_block, sample->count});
}

static bool is_large(const struct open_block *block)
{
    const struct block_builder *builder = &block->builder;
    return builder->locations.count * sizeof(uint32_t) + builder->samples.count * sizeof(struct sample) +
               builder->labels.bytes.count >
           BLOCK_BYTES_MAX;
}

bool open_blocks_are_large(const struct open_blocks *blocks)
{
    vector_each (block, &blocks->all)
        if (is_large(block))
            return true;
    return false;
}

void open_blocks_write(struct open_blocks *blocks, struct store_writer *store, int64_t now)
{
    uint32_t kept = 0;
    id_map_clear(&blocks->place_of_key);
    vector_each (block, &blocks->all) {
        if (block->written_samples < block->builder.samples.count) {
            struct block_key key = {block->kind, block->slot_start, block->program};
            block->row = store_put_block(store, &key, &block->builder, block->row);
            block->written_samples = block->builder.samples.count;
        }
        if (slot_floor(now, TIER_FINE) != block->slot_start || is_large(block)) {
            block_builder_cleanup(&block->builder);
            continue;
        }
        blocks->all.at[kept++] = *block;
        id_map_set(&blocks->place_of_key, block->key, kept);
    }
    blocks->all.count = kept;
}

void open_blocks_free(struct open_blocks *blocks)
{
    vector_each (block, &blocks->all)
        block_builder_cleanup(&block->builder);
    vector_free(&blocks->all);
    id_map_free(&blocks->place_of_key);
}
