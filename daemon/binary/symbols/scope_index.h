/* The functions of one compilation unit, found in a single pass over its DIEs. A zeroed index is empty. */
#pragma once

#include "daemon/binary/symbols/dwarf_image.h"
#include "daemon/binary/symbols/range_index.h"

/* A function, or one inlined call of it. */
struct scope {
    uint32_t caller;   /* the scope that it is inlined into, or NO_SCOPE */
    uint32_t function; /* 0 until the index's user has read the DIE, and set this and the call's place */
    union {
        uint32_t die; /* its offset in the unit */
        uint32_t call_file;
    };
    uint32_t call_line;
};

#define NO_SCOPE UINT32_MAX

struct scope_index {
    VECTOR(struct scope) scopes;
    struct range_index code;   /* address -> the innermost scope */
    struct range_index owners; /* a function's DIE -> the DIE of the namespace, type or function around it */
};

/* DIEs can share a list of ranges, so a small file could declare any number. Each one read is taken from this. */
struct range_budget {
    uint64_t left;
};

/* Adds a DIE's addresses, and tells whether it has any. `base` is that of a split unit's skeleton, or else 0. */
bool scope_add_ranges(Dwarf_Die *die, uint64_t base, struct range_budget *budget, struct range_index *index,
                      uint32_t value);

void scope_index_build(struct scope_index *index, const struct dwarf_image *image, Dwarf_Die *root, uint64_t base,
                       struct range_budget *budget);
/* Adds the scopes and the code of an index whose DIEs have all been read. The code is then to be sealed. */
void scope_index_append(struct scope_index *index, const struct scope_index *more);
void scope_index_cleanup(struct scope_index *index);
