/* Which modules cost a profile its names and its roots. */
#pragma once

#include "cli/analysis/grouping.h"

enum ailment_kind {
    AILMENT_UNNAMED,    /* a sample's innermost user frame has no name */
    AILMENT_UNREADABLE, /* the same, because the file was gone before fprofd could open it */
    AILMENT_GENERATED,  /* the same, in a JIT's code */
    AILMENT_INCOMPLETE, /* its stack stops here */
    AILMENT_TRUNCATED,
    AILMENT_KINDS,
};

struct ailment {
    const char *module, *path;
    enum ailment_kind kind;
    uint64_t samples;
};

struct ailments {
    VECTOR_FIELDS(struct ailment);
};

/* What the profile must be read with. */
extern const struct grouping ailment_grouping;

/* Worst first. */
void find_ailments(const struct profile *profile, struct ailments *out);
