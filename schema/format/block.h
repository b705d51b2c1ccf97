/* A block: the samples of one program in one time slot, with their stacks. docs/database.md gives the format. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/reader.h"
#include "schema/format/block_labels.h"
#include "schema/model/model.h"

#define BLOCK_TIME_UNIT (100 * MICROSECOND)
#define NO_NODE UINT32_MAX

#define SAMPLE_WEIGHT_MAX (UINT64_C(1) << 60)

enum {
    BLOCK_UNPACKED_MAX = 256 << 20,
    STACK_DEPTH_MAX = 4096, /* in locations */
};

/* These tags are stored. A block has only the sections that hold something, and a reader skips those it does not know.
 */
enum block_section {
    SECTION_SHAPE,
    SECTION_LOCATIONS,
    SECTION_STACKS,
    SECTION_TIMES,
    SECTION_WEIGHTS,
    SECTION_COUNTS,
    SECTION_PLACES,
    SECTION_LABELS, /* compressed by itself, so that a query can choose blocks by it */
    SECTION_COUNT,
};

/* What a coarse block has in place of a location. */
struct place {
    uint32_t location;
    uint32_t frames; /* How many outer frames to keep, without their lines. 0 keeps every frame, with lines. */
};

struct block_node {
    uint32_t parent; /* NO_NODE at a root */
    uint32_t location;
};

struct thread_ids {
    VECTOR_FIELDS(uint32_t);
};

/* A zeroed block is empty, and one block can be unpacked into many times. */
struct block {
    struct thread_ids threads; /* that its samples give, in rising order */
    struct labelled_owners labels;
    VECTOR(struct block_node) nodes; /* a prefix tree, depth first; it may hold nodes that no sample uses */
    VECTOR(struct sample) samples;   /* by thread, then time; a sample's stack is its leaf node */
    VECTOR(struct place) places;     /* if the block is coarse; a node's location is then a number in these */
    struct block_scratch *scratch;
};

static inline struct place block_place(const struct block *block, uint32_t node)
{
    uint32_t location = block->nodes.at[node].location;
    return block->places.count ? block->places.at[location] : (struct place){location, 0};
}

static inline struct frame frame_at_place(struct frame frame, struct place place)
{
    return (struct frame){frame.function, frame.file, place.frames ? 0 : frame.line};
}

/* Reads only the threads and the labels. These two return false if the bytes are malformed. */
bool block_open(struct reader packed, struct block *out);
/* Reads the rest, from the same bytes. */
bool block_unpack(struct block *block, int64_t slot_start);
void block_cleanup(struct block *block);

struct block_stack {
    uint32_t first, depth;
};

/* Gathers samples in any order. A zeroed builder is empty. */
struct block_builder {
    VECTOR(uint32_t) locations;
    VECTOR(struct block_stack) stacks;
    VECTOR(struct sample) samples;
    VECTOR(struct place) places; /* as in a block */
    struct labelled_owners labels;
};

/* Takes locations from the root on, at least one, and returns what a sample gives as its stack. Repeats are merged. */
uint32_t block_add_stack(struct block_builder *builder, const uint32_t *locations, uint32_t depth);
/* The builder can take more samples afterwards. No sample may be older than the slot. */
void block_pack(struct block_builder *builder, int64_t slot_start, struct buffer *out);
void block_builder_cleanup(struct block_builder *builder);
