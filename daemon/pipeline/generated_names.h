/* Stores the names of JIT-compiled and interpreted code, for as long as their owner has room. */
#pragma once

#include "schema/write/store_writer.h"

struct generated_names {
    struct store_writer *store;
    struct name_owner owner; /* of the stack at hand */
    size_t added;            /* locations, since the store last dropped its indexes */
};

/* Adds the name's functions and its location to that module. */
typedef uint32_t add_generated(struct store_writer *store, void *context, uint32_t module, uint64_t key);

/* 0 if it is new, and the owner has no room for it. */
uint32_t generated_location(struct generated_names *names, const struct generated_name *name, add_generated *add,
                            void *context);
/* What stands for such names. */
uint32_t refused_location(struct store_writer *store, enum origin origin);
