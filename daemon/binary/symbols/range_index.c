#include "daemon/binary/symbols/range_index.h"

#include <sys/param.h>

enum {
    INSERTION_SORT_MAX = 48
};

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (!start || start >= end)
        return;
    if (!index->count)
        index->base = start - MIN(start, INT32_MAX);
    if (start >= index->base && end - index->base <= UINT32_MAX)
        vector_push(index, {(uint32_t)(start - index->base), (uint32_t)(end - index->base), value});
}

/* By start, and a range before those that it encloses. */
static uint64_t sort_key(struct packed_range range)
{
    return (uint64_t)range.start << 32 | ~range.end;
}

/* A stable merge sort. Input comes in long sorted runs, which cost it one comparison a range. */
static void sort_ranges(struct packed_range *ranges, size_t count, struct packed_range *spare)
{
    if (count <= INSERTION_SORT_MAX) {
        for (size_t i = 1, to; i < count; i++) {
            struct packed_range moved = ranges[i];
            for (to = i; to && sort_key(ranges[to - 1]) > sort_key(moved); to--)
                ranges[to] = ranges[to - 1];
            ranges[to] = moved;
        }
        return;
    }
    size_t half = count / 2;
    sort_ranges(ranges, half, spare);
    sort_ranges(ranges + half, count - half, spare);
    if (sort_key(ranges[half - 1]) <= sort_key(ranges[half]))
        return;
    memcpy(spare, ranges, half * sizeof(*ranges));
    for (size_t left = 0, right = half, to = 0; left < half; to++)
        ranges[to] = right < count && sort_key(ranges[right]) < sort_key(spare[left]) ? ranges[right++] : spare[left++];
}

/* Returns whether any of those that remain overlap. */
static bool merge_equal_ranges(struct range_index *index, range_chooser *choose, void *context)
{
    bool overlap = false;
    struct packed_range *kept = index->at;
    for (const struct packed_range *next = kept + 1; next < index->at + index->count; next++) {
        if (sort_key(*next) == sort_key(*kept)) {
            kept->value = choose ? choose(context, kept->value, next->value) : next->value;
        } else {
            overlap |= next->start < kept->end;
            *++kept = *next;
        }
    }
    index->count = (size_t)(kept - index->at) + 1;
    return overlap;
}

/* Cuts the ranges into pieces that do not overlap, at most two for each. */
static void flatten(struct range_index *index)
{
    struct range_index pieces = {.base = index->base};
    scoped(vector) VECTOR(struct packed_range) enclosing = {0};
    uint32_t done = 0;
    for (size_t i = 0; i <= index->count; i++) {
        uint32_t next = i < index->count ? index->at[i].start : UINT32_MAX;
        while (enclosing.count && done < next) {
            const struct packed_range *inner = vector_last(&enclosing);
            uint32_t end = MIN(inner->end, next);
            if (done < end) {
                vector_push(&pieces, {done, end, inner->value});
                done = end;
            }
            enclosing.count -= inner->end <= next;
        }
        done = next;
        if (i < index->count)
            vector_push(&enclosing, index->at[i]);
    }
    vector_free(index);
    *index = pieces;
}

void range_index_seal(struct range_index *index, range_chooser *choose, void *context)
{
    if (!index->count)
        return;
    struct packed_range *spare = xrealloc(NULL, index->count / 2, sizeof(*spare));
    sort_ranges(index->at, index->count, spare);
    free(spare);
    if (merge_equal_ranges(index, choose, context))
        flatten(index);
    vector_shrink(index);
}

bool range_index_find(const struct range_index *index, uint64_t address, struct range *found)
{
    size_t low = 0, high = address < index->base ? 0 : index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->at[middle].start <= address - index->base)
            low = middle + 1;
        else
            high = middle;
    }
    *found = (struct range){0};
    if (low) {
        const struct packed_range *last = &index->at[low - 1];
        *found = (struct range){index->base + last->start, index->base + last->end, last->value};
    }
    return address < found->end;
}
