/* The blocks that a rollup has read. They are merged one owner at a time, which keeps the work in the CPU's cache. */
#pragma once

#include "schema/upkeep/coarse_tree.h"
#include "schema/write/name_sums.h"

/* Past this, a slot gets a second block. It bounds a rollup's memory. */
struct gathered_node {
    uint32_t parent; /* NO_NODE at a root */
    uint32_t chain;
    uint32_t line;   /* its location, if that has one */
    uint32_t merged; /* the number of nodes in the owners' trees before it, itself included */
};

struct gathering {
    struct place_index *index;
    VECTOR(struct gathered_node) nodes;
    VECTOR(struct tally) tallies;
    struct keyed_list stacks; /* by owner and leaf: a place in `tallies` */
    VECTOR(struct summary_part) parts;
    struct keyed_list parts_by_owner;
    VECTOR(void *) summaries;
    size_t summary_bytes;
};

/* `owners` maps the block's threads to their owners. A fine block comes with no summary. False if that is malformed. */
bool gathering_add(struct gathering *gathering, const struct block *block, struct reader summary,
                   const struct id_map *owners);
size_t gathered_bytes_max(void);
bool gathering_is_full(const struct gathering *gathering);
/* Adds up the weight of each owner that has labels, by its place in their list. Returns the weight of all owners. */
int64_t gathering_weigh_labelled(const struct gathering *gathering, int64_t *weights);
/* Gives the owners that have labels other numbers, by their place in their list. */
void gathering_relabel(struct gathering *gathering, const uint32_t *owners);
/* Adds each owner to the block and the packer, and to `whole`. `own` is for its own use. */
void gathering_merge(struct gathering *gathering, struct coarse_block *block, struct summary_packer *packer,
                     struct name_sums *own, struct name_sums *whole);
void gathering_cleanup(struct gathering *gathering);
