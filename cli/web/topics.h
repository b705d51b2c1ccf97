/*
 * What the page can ask about. A topic is a view, such as the flame graph or the table. A subject is a topic with some
 * of fprofctl's options, which select the samples. A question is a subject, and for some topics a detail, such as the
 * box to zoom to.
 */
#pragma once

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"
#include "cli/why/why.h"

/* A subject's options, and what has been read for them. */
struct topic_state {
    struct invocation invocation;
    struct comparison sides;
    struct why why;
    const struct trim *whole_flame; /* if set, the page cannot ask for zooms, so the flame graph gets this trim */
};

struct topic {
    const char *name;
    struct command command; /* its name is that of the command that shows the same */
    /* Optional. It reads the inputs once, and `answer` can then be called for any number of details. */
    struct error *(*load)(struct topic_state *subject);
    struct error *(*answer)(struct topic_state *subject, const char *detail);
};

/* A row without a name ends the table. */
extern const struct topic topics[];
