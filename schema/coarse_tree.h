/* Gathers blocks into one tree of function instances for each owner, and folds it into a coarse block. */
#pragma once

#include "common/id_map.h"
#include "common/id_table.h"
#include "schema/store_reader.h"
#include "schema/summary.h"

struct known_place {
    struct place place;
    uint32_t first_name, name_count; /* in `names` */
    bool is_marker;
};

/* What is known of the places met so far. It serves all the trees of one rollup. */
struct place_index {
    struct store_reader *store;
    VECTOR(struct known_place) places;
    VECTOR(uint32_t) names;           /* of each place's frames: one number for each module and function name */
    VECTOR(struct place) name_places; /* by name: a place that ends in such a function */
    struct id_table with_lines, without_lines; /* by location */
    struct id_table name_of_function;
    struct id_map of_place, of_functions, name_of_text;
    uint32_t small_calls; /* the place of that marker */
};

enum {
    ALL_FRAMES = UINT16_MAX
};

void place_index_cleanup(struct place_index *index);
/* Places count from 1. All those whose frames are the same functions give one, unless they keep their lines. */
struct error *place_index_find(struct place_index *index, struct place place, uint32_t *out);

struct coarse_node {
    uint32_t parent, place; /* at a root, `place` is its owner's thread */
    uint32_t root;
    struct tally self;     /* of its function; those that know their line are in a child whose place has lines */
    struct tally unsummed; /* the part of that which no summary has counted yet */
};

struct coarse_sum {
    uint32_t root, name;
    struct tally self, total;
};

struct coarse_tree {
    struct place_index *index;
    VECTOR(struct coarse_node) nodes;
    struct id_map children;
    VECTOR(struct coarse_sum) sums;
    struct id_map sum_of_name;
    VECTOR(uint32_t) placed, path;
};

void coarse_tree_cleanup(struct coarse_tree *tree);
/* `owners` maps the source's threads to their owners. A coarse block comes with its summary, a fine one with NULL. */
struct error *coarse_tree_add(struct coarse_tree *tree, const struct block *block, const struct summary *summary,
                              const struct id_map *owners);

void coarse_tree_summarise(struct coarse_tree *tree, struct summary *out);
/* Returns the most that any one branch can have lost to `[small calls]`. */
int64_t coarse_tree_fold(const struct coarse_tree *tree, int64_t slot_start, struct block_builder *out);
