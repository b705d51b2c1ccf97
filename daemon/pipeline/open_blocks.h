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
/* Writes those that have changed. Then drops those whose slot does not hold `now`. */
void open_blocks_write(struct open_blocks *blocks, struct store_writer *store, int64_t now);
/* Writes and drops those that take much memory, or else all. Later samples of their slots start other blocks. */
void open_blocks_close_large(struct open_blocks *blocks, struct store_writer *store, bool closes_all);
void open_blocks_free(struct open_blocks *blocks);
