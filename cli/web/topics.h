/* What the page can ask about. A question is a topic, some of fprofctl's options, and for some topics a detail. */
#pragma once

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"

/* The options of a question, and what has been read for them. */
struct subject {
    struct invocation invocation;
    struct comparison sides;
    const struct trim *whole_flame; /* if set, there will be no zoom to add boxes to these */
};

struct topic {
    const char *name;
    struct command command; /* its name is that of the command that shows the same */
    /* If set, what it reads answers any number of details. */
    struct error *(*load)(struct subject *subject);
    struct error *(*answer)(struct subject *subject, const char *detail);
};

/* A row without a name ends the table. */
extern const struct topic topics[];
