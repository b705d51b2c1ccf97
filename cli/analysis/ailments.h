/* Which modules cost a profile its names and its roots. */
#pragma once

#include "cli/analysis/grouping.h"

enum ailment_kind {
    AILMENT_UNNAMED,    /* a sample's innermost user frame has no name */
    AILMENT_UNREADABLE, /* the same, because the file was gone before fprofd could open it */
    AILMENT_INCOMPLETE, /* its stack stops here */
    AILMENT_TRUNCATED,
    /* These are a program's, not a module's. */
    AILMENT_GENERATED, /* a sample has a JIT's code with no name */
    AILMENT_NODE,      /* the same, in a runtime that is known */
    AILMENT_DOTNET,
    AILMENT_HOTSPOT, /* the same, and the program has no Java frame at all */
    AILMENT_PYTHON,  /* a sample has CPython's interpreter, and the program no Python frame at all */
    AILMENT_KINDS,
};

struct ailment {
    const char *module, *path; /* or a program's name, and "" */
    enum ailment_kind kind;
    uint64_t samples;
};

struct ailments {
    VECTOR_FIELDS(struct ailment);
};

/* What the profile must be read with. It must be split by program. */
extern const struct grouping ailment_grouping;

/* Worst first. */
void find_ailments(const struct profile *profile, struct ailments *out);
