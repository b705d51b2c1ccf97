/* The store indexes a module whole, and runtimes never run out of names, so those fill one module after another. */
#pragma once

#include "common/budget.h"
#include "schema/write/store_writer.h"

struct generated_modules {
    uint64_t began; /* tells them from earlier ones */
    size_t room;    /* for more locations: take one off for each */
};

static inline uint32_t generated_module(struct generated_modules *modules, struct store_writer *store,
                                        enum origin origin, const char *name)
{
    enum {
        LOCATION_MEMORY = 128 /* in the store's indexes */
    };
    if (!modules->room) {
        modules->began = (uint64_t)clock_now(CLOCK_REALTIME);
        modules->room = budget_share(SHARE_JIT_MODULE) / LOCATION_MEMORY;
    }
    return store_add_module(store, &(struct module){origin, name, "", "", modules->began, ""});
}
