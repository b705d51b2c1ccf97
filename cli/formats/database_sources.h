/* Works out, from the blocks that a query reads, which versions of their source files the samples ran. */
#pragma once

#include "cli/analysis/profile.h"
#include "common/id_table.h"
#include "common/process.h"
#include "schema/read/store_reader.h"

struct first_use {
    int64_t process_start, sample;
};

struct location_use {
    uint32_t location;
    struct first_use first;
};

/* Set `store`, and leave the rest zeroed. */
struct source_search {
    struct store_reader *store;
    char boot_id[BOOT_ID_SIZE];      /* of this machine, now */
    struct id_table use_of_location; /* 1 + a position in `uses` */
    VECTOR(struct location_use) uses;
};

/* `slot` is the length of the block's slot if it is coarse. */
struct error *source_search_add(struct source_search *search, const struct block *block, int64_t slot);
/* Adds to the profile's sources. */
struct error *source_search_finish(struct source_search *search, struct profile *profile);
void source_search_cleanup(struct source_search *search);
