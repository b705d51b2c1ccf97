/* What the inputs hold, which decides what the page offers and where it starts. */
#pragma once

#include "cli/commands/invocation.h"

struct contents {
    bool is_history; /* every input is a database */
    bool is_live;
    struct paths kinds; /* the values of --kind that have samples */
};

void contents_read(struct contents *contents, struct invocation *origin);
void contents_cleanup(struct contents *contents);
/* Adds to the options that were given: a kind that has samples, and for waits their causes. */
void contents_choose_defaults(const struct contents *contents, struct invocation *origin);
