/*
 * How a reader learns that the writer has stopped keeping its snapshot.
 *
 * The size of PATH.evictions counts the writer's notices. After each, the writer waits before it changes anything. So
 * a reader need not look after every row: what it reads shortly after a look is still of its snapshot.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct eviction_watch {
    char *path;          /* NULL if nothing is watched */
    int64_t notices;     /* before the snapshot began */
    int64_t valid_until; /* on CLOCK_MONOTONIC_COARSE */
};

/* Call it before the snapshot begins. It may be called again for the next one. */
void eviction_watch_start(struct eviction_watch *watch, const char *database);
struct eviction_watch eviction_watch_copy(const struct eviction_watch *watch);
void eviction_watch_cleanup(struct eviction_watch *watch);
/* Call it after reading. If it is false, all that has been read is of the snapshot. */
bool eviction_has_happened(struct eviction_watch *watch);

/* Returns once no reader that began before the call can go on without seeing the notice. */
struct error *eviction_give_notice(const char *database);
