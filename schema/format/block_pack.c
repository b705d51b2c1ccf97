/* Sorted stacks share their starts, so writing only what differs from the one before gives a prefix tree, depth first.
 */
#include "schema/format/block.h"

#include <sys/param.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3,
    TABLE_BITS = 13 /* clearing the level's own tables would cost more than compressing most blocks */
};

uint32_t block_add_stack(struct block_builder *builder, const uint32_t *locations, uint32_t depth)
{
    vector_push(&builder->stacks, {(uint32_t)builder->locations.count, depth});
    memcpy(vector_extend(&builder->locations, depth), locations, depth * sizeof(*locations));
    return (uint32_t)builder->stacks.count - 1;
}

void block_builder_cleanup(struct block_builder *builder)
{
    vector_free(&builder->locations);
    vector_free(&builder->stacks);
    vector_free(&builder->samples);
    vector_free(&builder->places);
    labelled_owners_cleanup(&builder->labels);
}

struct sorted_stack {
    const uint32_t *locations;
    uint32_t depth, index;
};

/* Any order will do that keeps equal starts together. */
static int compare_stacks(const void *left, const void *right)
{
    const struct sorted_stack *a = left, *b = right;
    int order = memcmp(a->locations, b->locations, MIN(a->depth, b->depth) * sizeof(*a->locations));
    return order ? order : COMPARE(a->depth, b->depth);
}

static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
           : a->time != b->time   ? COMPARE(a->time, b->time)
                                  : COMPARE(a->stack, b->stack);
}

/* Fills `number_of` with the place in the tree of each of the builder's stacks. */
static void write_tree(const struct block_builder *builder, struct buffer *sections, uint32_t *number_of)
{
    scoped(vector) VECTOR(struct sorted_stack) sorted = {0};
    vector_each (stack, &builder->stacks)
        vector_push(&sorted, {builder->locations.at + stack->first, stack->depth, (uint32_t)sorted.count});
    vector_sort(&sorted, compare_stacks);

    struct sorted_stack previous = {0};
    uint32_t written = 0;
    vector_each (stack, &sorted) {
        uint32_t shared = 0;
        while (shared < MIN(previous.depth, stack->depth) && previous.locations[shared] == stack->locations[shared])
            shared++;
        if (shared < stack->depth) {
            buffer_uleb(&sections[SECTION_SHAPE], previous.depth - shared);
            buffer_uleb(&sections[SECTION_SHAPE], stack->depth - shared);
            for (uint32_t i = shared; i < stack->depth; i++)
                buffer_uleb(&sections[SECTION_LOCATIONS], stack->locations[i]);
            written++;
        }
        number_of[stack->index] = written - 1;
        previous = *stack;
    }
}

static void write_samples(const struct block_builder *builder, int64_t slot_start, const uint32_t *number_of,
                          struct buffer *sections, struct thread_ids *threads)
{
    bool has_counts = builder->places.count;
    vector_each (each, &builder->samples)
        has_counts |= each->count != 1;
    const struct sample *sample = builder->samples.at;
    for (size_t left = builder->samples.count; left;) {
        size_t count = 1;
        while (count < left && sample[count].thread == sample->thread)
            count++;
        vector_push(threads, sample->thread);
        buffer_uleb(&sections[SECTION_TIMES], count);
        left -= count;
        for (int64_t previous = 0; count--; sample++) {
            int64_t ticks = (sample->time - slot_start) / BLOCK_TIME_UNIT;
            buffer_uleb(&sections[SECTION_TIMES], (uint64_t)(ticks - previous));
            buffer_uleb(&sections[SECTION_STACKS], number_of[sample->stack]);
            buffer_uleb(&sections[SECTION_WEIGHTS], (uint64_t)sample->weight);
            if (has_counts)
                buffer_uleb(&sections[SECTION_COUNTS], sample->count);
            previous = ticks;
        }
    }
}

/* One zstd frame, flushed after each section so that each gets entropy tables of its own. */
static void compress_sections(ZSTD_CCtx *context, const struct buffer *sections, int count, struct buffer *out)
{
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        if (sections[i].count)
            buffer_uleb(out, sections[i].count);
        total += sections[i].count;
    }
    ZSTD_CCtx_setPledgedSrcSize(context, total);
    for (int i = 0; i < count; i++) {
        vector_reserve(out, out->count + ZSTD_compressBound(sections[i].count) + 64);
        ZSTD_outBuffer to = {out->at, out->capacity, out->count};
        ZSTD_inBuffer from = {sections[i].at, sections[i].count, 0};
        if (ZSTD_compressStream2(context, &to, &from, i + 1 < count ? ZSTD_e_flush : ZSTD_e_end))
            abort(); /* there is room, so memory has run out */
        out->count = to.pos;
    }
}

static void write_sections(const struct buffer *sections, const struct thread_ids *threads, struct buffer *out)
{
    uint64_t tags = 0;
    for (int i = 0; i < SECTION_COUNT; i++)
        tags |= (uint64_t)(sections[i].count > 0) << i;
    buffer_uleb(out, tags);
    buffer_uleb(out, threads->count);
    for (size_t i = 0; i < threads->count; i++)
        buffer_uleb(out, threads->at[i] - (i ? threads->at[i - 1] : 0));
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, TABLE_BITS);
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, TABLE_BITS);
    if (sections[SECTION_LABELS].count)
        compress_sections(context, &sections[SECTION_LABELS], 1, out);
    compress_sections(context, sections, SECTION_LABELS, out);
    ZSTD_freeCCtx(context);
}

void block_pack(struct block_builder *builder, int64_t slot_start, struct buffer *out)
{
    struct buffer sections[SECTION_COUNT] = {0};
    scoped(memory) uint32_t *number_of = xcalloc(builder->stacks.count, sizeof(*number_of));
    scoped(vector) struct thread_ids threads = {0};
    write_tree(builder, sections, number_of);
    vector_sort(&builder->samples, compare_samples);
    write_samples(builder, slot_start, number_of, sections, &threads);

    vector_each (place, &builder->places) {
        buffer_uleb(&sections[SECTION_PLACES], place->location);
        buffer_uleb(&sections[SECTION_PLACES], place->frames);
    }
    sections[SECTION_LABELS] = builder->labels.bytes;
    write_sections(sections, &threads, out);
    for (int i = 0; i < SECTION_LABELS; i++)
        vector_free(&sections[i]);
}
