/* The blocks whose slots are still open. Each commit writes them whole again, so a slot ends as one row a program. */
#pragma once

#include "common/id_map.h"
#include "daemon/pipeline/stacks.h"

struct open_block;

struct open_blocks {
    VECTOR(struct open_block) all;
    struct id_map place_of_key;
    uint32_t last_serial;
};

void open_blocks_add(struct open_blocks *blocks, const struct sample_kind *kind, const struct new_sample *sample);
/* Writes those that have changed. Then drops those whose slot does not hold `now`, and those that have grown large. */
void open_blocks_write(struct open_blocks *blocks, struct store_writer *store, int64_t now);
/* Whether they take so much memory that they should be written early. */
bool open_blocks_are_large(const struct open_blocks *blocks);
void open_blocks_free(struct open_blocks *blocks);
