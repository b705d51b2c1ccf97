/* Adds up self and total by name, for a summary. Kept from one use to the next, it costs only the names that it meets.
 */
#pragma once

#include "common/radix_sort.h"
#include "schema/format/summary.h"
#include "schema/write/place_index.h"

struct name_sum {
    uint32_t name, last_stack;
    struct tally self, total;
};

struct name_sums {
    struct summary_part part;
    VECTOR(struct name_sum) sums;
    VECTOR(uint32_t) sum_of_name; /* 1 + a place in `sums` */
    uint32_t stacks;
    struct keyed_list sorted;
    struct summary_rows rows;
};

/* The chains run from the root to the leaf. */
void name_sums_add_stack(struct name_sums *sums, const struct place_index *index, const uint32_t *chains, size_t depth,
                         struct tally tally);
void name_sums_add_part(struct name_sums *sums, struct place_index *index, const struct summary_part *part,
                        struct summary_cursor *cursor);
/* The same, with the part's rows unpacked. */
void name_sums_add_rows(struct name_sums *sums, struct place_index *index, const struct summary_part *part,
                        const struct summary_rows *rows);
void name_sums_add_sums(struct name_sums *sums, const struct name_sums *more);
/* Fills `rows`, returns what they are a summary of, and starts afresh. */
struct summary_part name_sums_finish(struct name_sums *sums, const struct place_index *index, uint32_t thread);
void name_sums_cleanup(struct name_sums *sums);
