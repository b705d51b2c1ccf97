/*
 * The labels that a block's samples have of their own. They are kept in the block, so that a value that is never seen
 * again costs no row, and goes with its sample.
 *
 * Such a sample's `thread` is LABELLED_OWNER plus a place in the block's list, which has the real thread.
 */
#pragma once

#include "schema/model/labels.h"

#define LABELLED_OWNER (UINT32_C(1) << 31)

struct labelled_owner {
    uint32_t thread;
    uint32_t start, size; /* of its labels, in `bytes` */
};

/* A zeroed list is empty. */
struct labelled_owners {
    VECTOR_FIELDS(struct labelled_owner);
    struct buffer bytes; /* for each: its thread, the size of its labels, and those */
    struct id_map places;
};

/* What a sample gives as its thread: `thread` itself if there are no labels. */
uint32_t labelled_owners_add(struct labelled_owners *list, uint32_t thread, struct label_set labels);
/* Makes the list anew from its `bytes`. False if they are malformed. */
bool labelled_owners_parse(struct labelled_owners *list);
void labelled_owners_cleanup(struct labelled_owners *list);

/* The real thread, for what a sample gives as its thread. */
static inline uint32_t labelled_owners_thread(const struct labelled_owners *list, uint32_t owner)
{
    return owner < LABELLED_OWNER                 ? owner
           : owner - LABELLED_OWNER < list->count ? list->at[owner - LABELLED_OWNER].thread
                                                  : 0;
}

/* Valid until the list changes. */
static inline struct label_set labelled_owners_labels(const struct labelled_owners *list, uint32_t owner)
{
    if (owner < LABELLED_OWNER || owner - LABELLED_OWNER >= list->count)
        return (struct label_set){0};
    const struct labelled_owner *found = &list->at[owner - LABELLED_OWNER];
    return (struct label_set){(const char *)list->bytes.at + found->start, found->size};
}
