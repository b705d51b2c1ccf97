/* Which modules cost a profile its names and its roots. */
#pragma once

#include "cli/analysis/grouping.h"

enum problem_kind {
    PROBLEM_UNNAMED,    /* a sample's innermost user frame has no name */
    PROBLEM_UNREADABLE, /* the same, because the file was gone before fprofd could open it */
    PROBLEM_INCOMPLETE, /* its stack stops here */
    PROBLEM_TRUNCATED,
    /* These are a program's, not a module's. */
    PROBLEM_GENERATED, /* a sample has a JIT's code with no name */
    PROBLEM_NODE,      /* the same, in a runtime that is known */
    PROBLEM_DOTNET,
    PROBLEM_HOTSPOT, /* the same, and the program has no Java frame at all */
    PROBLEM_PYTHON,  /* a sample has CPython's interpreter, and the program no Python frame at all */
    PROBLEM_KINDS,
};

struct problem {
    const char *module, *path; /* or a program's name, and "" */
    enum problem_kind kind;
    uint64_t samples;
};

struct problems {
    VECTOR_FIELDS(struct problem);
};

/* What the profile must be read with. It must be split by program. */
extern const struct grouping problem_grouping;

/* Worst first. */
void find_problems(const struct profile *profile, struct problems *out);
