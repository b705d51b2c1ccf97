#include "common/radix_sort.h"

enum {
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS,
    SHORT_LIST = 32
};

static void insertion_sort(struct keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed item = items[i];
        size_t position = i;
        for (; position && items[position - 1].key > item.key; position--)
            items[position] = items[position - 1];
        items[position] = item;
    }
}

void radix_sort(struct keyed_list *list)
{
    if (list->count <= SHORT_LIST) {
        insertion_sort(list->at, list->count);
        return;
    }
    uint64_t differing = 0;
    vector_each (item, list)
        differing |= item->key ^ list->at->key;
    scoped(vector) struct keyed_list other = {0};
    vector_extend(&other, list->count);
    while (differing) {
        int shift = __builtin_ctzll(differing);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        size_t next[DIGITS + 1] = {0};
        vector_each (item, list)
            next[(item->key >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        vector_each (item, list)
            other.at[next[(item->key >> shift) % DIGITS]++] = *item;
        struct keyed_list sorted = other;
        other = *list;
        *list = sorted;
    }
}

struct keyed radix_select(struct keyed_list *list, size_t position)
{
    /* The item is no greater than the one at that position in any part, which rules out most of a long list. */
    enum {
        STRIDE = 64
    };
    scoped(vector) struct keyed_list part = {0};
    for (size_t i = 0; i < list->count; i += STRIDE)
        vector_push(&part, list->at[i]);
    if (part.count > position && list->count > 1) {
        uint64_t most = radix_select(&part, position).key;
        size_t kept = 0;
        vector_each (item, list)
            if (item->key <= most)
                list->at[kept++] = *item;
        list->count = kept;
    }
    radix_sort(list);
    return list->at[position];
}
