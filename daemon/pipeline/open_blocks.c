#include "daemon/pipeline/open_blocks.h"

#include <sys/param.h>

#include "common/budget.h"
#include "common/hash.h"

struct open_block {
    uint64_t key;
    uint32_t serial;
    const struct sample_kind *kind;
    int64_t slot_start, row;
    char program[NAME_SIZE];
    struct block_builder builder;
    size_t written_samples;
    bool is_closed;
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

static size_t bytes_of(const struct open_block *block)
{
    const struct block_builder *builder = &block->builder;
    return builder->locations.count * sizeof(uint32_t) + builder->samples.count * sizeof(struct sample) +
           builder->labels.bytes.count;
}

static bool has_changed(const struct open_block *block)
{
    return block->written_samples < block->builder.samples.count;
}

/* The blocks that are left to write, this among them, may take equal parts of the commit's room. */
static void write_block(struct open_block *block, struct store_writer *store, size_t left)
{
    struct block_key key = {block->kind, block->slot_start, block->program,
                            store_room_for_blocks(store) / MAX(left, 1) + 1};
    block->row = store_put_block(store, &key, &block->builder, block->row);
    block->written_samples = block->builder.samples.count;
}

static void drop_closed(struct open_blocks *blocks)
{
    uint32_t kept = 0;
    id_map_clear(&blocks->place_of_key);
    vector_each (block, &blocks->all) {
        if (block->is_closed) {
            block_builder_cleanup(&block->builder);
            continue;
        }
        blocks->all.at[kept++] = *block;
        id_map_set(&blocks->place_of_key, block->key, kept);
    }
    blocks->all.count = kept;
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(bytes_of(left), bytes_of(right));
}

/* The smallest go first, and leave what they do not need to the larger. Then only the largest can be short of room. */
static void write_blocks(struct open_blocks *blocks, struct store_writer *store, bool only_closed)
{
    size_t left = only_closed; /* a part is kept for the rest of the commit */
    vector_sort(&blocks->all, compare_sizes);
    vector_each (block, &blocks->all)
        left += has_changed(block) && (block->is_closed || !only_closed);
    vector_each (block, &blocks->all)
        if (has_changed(block) && (block->is_closed || !only_closed))
            write_block(block, store, left--);
    drop_closed(blocks);
}

void open_blocks_write(struct open_blocks *blocks, struct store_writer *store, int64_t now)
{
    vector_each (block, &blocks->all)
        block->is_closed = slot_floor(now, TIER_FINE) != block->slot_start;
    write_blocks(blocks, store, false);
}

void open_blocks_close_large(struct open_blocks *blocks, struct store_writer *store, bool closes_all)
{
    size_t room = budget_share(SHARE_OPEN_BLOCKS), bytes = 0, closed = 0;
    vector_each (block, &blocks->all)
        bytes += bytes_of(block);
    size_t most = closes_all ? 0 : bytes > room ? room / 2 / blocks->all.count : room / 4;
    vector_each (block, &blocks->all)
        closed += block->is_closed = bytes_of(block) > most;
    if (closed)
        write_blocks(blocks, store, true);
}

void open_blocks_free(struct open_blocks *blocks)
{
    vector_each (block, &blocks->all)
        block_builder_cleanup(&block->builder);
    vector_free(&blocks->all);
    id_map_free(&blocks->place_of_key);
}
