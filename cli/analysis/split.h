/* --split: the groups at the top of a profile's tree. */
#pragma once

#include "cli/analysis/profile.h"
#include "cli/analysis/selection.h"
#include "common/buffer.h"

/* The name of the group of those that have no unit, say. */
#define NO_GROUP "(none)"

struct split {
    const char *name;
    const char *title;    /* of its column */
    const char *selector; /* that picks one of its groups */
    bool has_pid, has_tid;
    /* The frame's text may be in `scratch`, which starts empty. */
    struct profile_frame (*group_of)(const struct owner *owner, struct buffer *scratch);
    unsigned needs; /* of enum knowledge; a file is its own host */
};

/* A row without a name ends the table. */
extern const struct split splits[];

/* Outermost first. */
struct split_list {
    VECTOR_FIELDS(const struct split *);
};

/* The frame that `--split thread` would give it. */
uint32_t thread_frame(const struct owner *owner, struct profile *profile);
/* The node under which the owner's stacks go. Add a sample to it: no node may stay without one. */
uint32_t split_node(const struct split_list *list, const struct owner *owner, struct profile *profile);
