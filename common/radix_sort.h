/* A stable sort in linear time, for the long lists of numbers on which qsort would take most of a query. */
#pragma once

#include <stdint.h>

#include "common/vector.h"

struct keyed {
    uint64_t key, value;
};

struct keyed_list {
    VECTOR_FIELDS(struct keyed);
};

void radix_sort(struct keyed_list *list);
/* The item that sorting would put at that position. The list is left reordered, and may have lost items. */
struct keyed radix_select(struct keyed_list *list, size_t position);

/* A key for a weight that is not negative: the bits of such doubles sort as they do. */
static inline uint64_t heaviest_first(double weight)
{
    uint64_t bits;
    memcpy(&bits, &weight, sizeof(bits));
    return ~bits;
}
