/* What the page can ask about. A question is a topic, some of fprofctl's options, and for some topics a detail. */
#pragma once

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"

/* The options of a question, and what has been read for them. */
struct subject {
    struct invocation invocation;
    struct comparison sides;
    const struct trim *whole_flame; /* if set, the page cannot ask for zooms, so the flame graph gets this trim */
};

struct topic {
    const char *name;
    struct command command; /* its name is that of the command that shows the same */
    /* Optional. It reads the inputs once, and `answer` can then be called for any number of details. */
    struct error *(*load)(struct subject *subject);
    struct error *(*answer)(struct subject *subject, const char *detail);
};

/* A row without a name ends the table. */
extern const struct topic topics[];
