/* Finds the modules and programs whose frames have no names or whose stacks are incomplete, for `doctor`. */
#pragma once

#include "cli/analysis/grouping.h"

enum problem_kind {
    PROBLEM_UNNAMED,    /* a sample's innermost user frame has no name */
    PROBLEM_UNREADABLE, /* the same, because the file was gone before fprofd could open it */
    PROBLEM_INCOMPLETE, /* unwinding stops in this module */
    PROBLEM_TRUNCATED,
    /* The rest are problems of a program, not of a module. */
    PROBLEM_GENERATED, /* a sample has a JIT's code with no name */
    PROBLEM_NODE,      /* the same, in a runtime that is known */
    PROBLEM_DOTNET,
    PROBLEM_HOTSPOT, /* the same, and the program has no Java frame at all */
    PROBLEM_PYTHON,  /* a sample has CPython's interpreter, and the program no Python frame at all */
    PROBLEM_TOO_MANY_NAMES,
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

/* The profile must be read with this grouping, and split by program. */
extern const struct grouping problem_grouping;

/* The problem with the most samples comes first. */
void find_problems(const struct profile *profile, struct problems *out);
