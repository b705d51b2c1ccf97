/* Which samples a query is about: what, when and who. */
#pragma once

#include "cli/analysis/kinds.h"
#include "common/vector.h"

/* Equal for all that one PID ran between its fork and its exit. */
uint64_t owner_lifetime(const struct owner *owner);

/* What an input can tell of its samples. A database tells all of them but the events. */
enum knowledge {
    KNOWS_TIMES = 1 << 0,
    KNOWS_DURATION = 1 << 1,
    KNOWS_EVENTS = 1 << 2,
    KNOWS_MODULES = 1 << 3,
    KNOWS_PROCESSES = 1 << 4,
    KNOWS_THREADS = 1 << 5,
    KNOWS_PROGRAMS = 1 << 6,
    KNOWS_UNITS = 1 << 7,
    KNOWS_CONTAINERS = 1 << 8,
    KNOWS_CGROUPS = 1 << 9,
    KNOWS_USERS = 1 << 10,
    KNOWS_HOSTS = 1 << 11,
};

/* For "it has no ...". */
const char *knowledge_name(enum knowledge knowledge);

struct condition;

struct selector {
    const char *name;
    bool needs_number;
    bool (*matches)(const struct owner *owner, const struct condition *condition);
    enum knowledge needs;
};

/* A row without a name ends the table. */
extern const struct selector selectors[];

#define NOT_A_NUMBER (-1)

struct condition {
    const struct selector *selector;
    const char *text;
    int64_t number; /* the text's value, or NOT_A_NUMBER */
};

struct selection {
    const struct kind *kind;
    struct window window;
    VECTOR(struct condition) conditions; /* of each selector used, one must hold */
    const struct block_range *blocks;    /* if set, only these of a database, which fprofd is not asked to add to */
};

bool selection_wants(const struct selection *selection, const struct owner *owner);
/* How many PIDs are asked for. *only is the PID if there is just one, and otherwise 0. */
size_t selection_pids(const struct selection *selection, uint32_t *only);
