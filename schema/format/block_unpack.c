#include "schema/format/block.h"

#include <zstd.h>

struct block_scratch {
    ZSTD_DCtx *zstd;
    struct buffer bytes;
    uint64_t tags;
    struct reader rest; /* of the block that is open */
    VECTOR(uint32_t) path, leaves;
};

static bool read_threads(struct reader *in, struct thread_ids *out)
{
    out->count = 0;
    uint32_t id = 0;
    for (uint64_t count = read_uleb(in); count && !in->overrun; count--) {
        id += (uint32_t)read_uleb(in);
        vector_push(out, id);
    }
    return !in->overrun;
}

static bool decompress(ZSTD_DCtx *zstd, struct reader *in, uint64_t size, struct buffer *out)
{
    size_t packed_size = ZSTD_findFrameCompressedSize(in->at, reader_left(in));
    const void *packed = read_bytes(in, packed_size);
    if (!packed || size > BLOCK_UNPACKED_MAX)
        return false;
    vector_reserve(out, size);
    out->count = size;
    return ZSTD_decompressDCtx(zstd, out->at, size, packed, packed_size) == size;
}

static bool decompress_sections(struct block_scratch *scratch, struct reader *sections)
{
    uint64_t sizes[SECTION_COUNT] = {0}, total = 0;
    for (uint64_t tags = scratch->tags & ~(1UL << SECTION_LABELS); tags; tags &= tags - 1) {
        uint64_t size = read_uleb(&scratch->rest);
        if (size > BLOCK_UNPACKED_MAX - total)
            return false;
        total += size;
        if (__builtin_ctzl(tags) < SECTION_COUNT)
            sizes[__builtin_ctzl(tags)] = size;
    }
    if (!decompress(scratch->zstd, &scratch->rest, total, &scratch->bytes))
        return false;
    struct reader all = reader_of(scratch->bytes.at, total);
    for (int i = 0; i < SECTION_COUNT; i++)
        sections[i] = read_part(&all, sizes[i]);
    return true;
}

static bool read_tree(struct reader shape, struct reader locations, struct block *block)
{
    struct block_scratch *scratch = block->scratch;
    scratch->leaves.count = 0;
    vector_reserve(&scratch->path, STACK_DEPTH_MAX + 1);
    uint32_t *path = scratch->path.at, depth = 0;
    path[0] = NO_NODE;
    while (reader_left(&shape)) {
        uint64_t dropped = read_uleb(&shape), added = read_uleb(&shape);
        if (dropped > depth || !added || added > STACK_DEPTH_MAX - (depth - dropped) || added > reader_left(&locations))
            return false;
        depth -= (uint32_t)dropped;
        uint32_t id = (uint32_t)block->nodes.count;
        for (struct block_node *node = vector_extend(&block->nodes, added); added--; node++) {
            *node = (struct block_node){path[depth], (uint32_t)read_uleb(&locations)};
            path[++depth] = id++;
        }
        vector_push(&scratch->leaves, path[depth]);
    }
    return !locations.overrun;
}

static bool read_places(struct reader in, struct block *block)
{
    while (reader_left(&in)) {
        uint32_t location = (uint32_t)read_uleb(&in);
        vector_push(&block->places, {location, (uint32_t)read_uleb(&in)});
    }
    for (size_t i = 0; block->places.count && i < block->nodes.count; i++)
        if (block->nodes.at[i].location >= block->places.count)
            return false;
    return !in.overrun;
}

static bool read_samples(struct reader *sections, int64_t slot_start, struct block *block)
{
    struct reader times = sections[SECTION_TIMES], stacks = sections[SECTION_STACKS];
    struct reader weights = sections[SECTION_WEIGHTS];
    const struct block_scratch *scratch = block->scratch;
    bool has_counts = reader_left(&sections[SECTION_COUNTS]);
    vector_each (thread, &block->threads) {
        uint64_t count = read_uleb(&times), time = (uint64_t)slot_start;
        if (count > reader_left(&stacks))
            return false;
        for (struct sample *sample = vector_extend(&block->samples, count); count--; sample++) {
            uint64_t stack = read_uleb(&stacks), weight = read_uleb(&weights);
            if (stack >= scratch->leaves.count || weight > SAMPLE_WEIGHT_MAX)
                return false;
            time += read_uleb(&times) * BLOCK_TIME_UNIT;
            *sample = (struct sample){(int64_t)time, (int64_t)weight, *thread, scratch->leaves.at[stack],
                                      has_counts ? read_uleb(&sections[SECTION_COUNTS]) : 1};
        }
    }
    return !times.overrun && !stacks.overrun && !weights.overrun && !sections[SECTION_COUNTS].overrun;
}

bool block_open(struct reader packed, struct block *out)
{
    if (!out->scratch) {
        out->scratch = xcalloc(1, sizeof(*out->scratch));
        out->scratch->zstd = ZSTD_createDCtx();
    }
    struct block_scratch *scratch = out->scratch;
    out->nodes.count = out->samples.count = out->places.count = out->labels.count = 0;
    scratch->tags = read_uleb(&packed);
    if (!read_threads(&packed, &out->threads))
        return false;
    if (scratch->tags >> SECTION_LABELS & 1) {
        uint64_t size = read_uleb(&packed);
        if (!decompress(scratch->zstd, &packed, size, &out->labels.bytes) || !labelled_owners_parse(&out->labels))
            return false;
    }
    scratch->rest = packed;
    vector_each (thread, &out->threads)
        if (*thread >= LABELLED_OWNER + out->labels.count)
            return false;
    return true;
}

bool block_unpack(struct block *block, int64_t slot_start)
{
    struct reader sections[SECTION_COUNT];
    return decompress_sections(block->scratch, sections) &&
           read_tree(sections[SECTION_SHAPE], sections[SECTION_LOCATIONS], block) &&
           read_places(sections[SECTION_PLACES], block) && read_samples(sections, slot_start, block);
}

void block_cleanup(struct block *block)
{
    vector_free(&block->nodes);
    vector_free(&block->samples);
    vector_free(&block->places);
    vector_free(&block->threads);
    labelled_owners_cleanup(&block->labels);
    if (!block->scratch)
        return;
    ZSTD_freeDCtx(block->scratch->zstd);
    vector_free(&block->scratch->bytes);
    vector_free(&block->scratch->path);
    vector_free(&block->scratch->leaves);
    free(take(&block->scratch));
}
