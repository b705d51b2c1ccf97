/* What a cursor is used for. It moves past all that is not selected, so its position means nothing for another use. */
#pragma once

#include "cli/commands/request.h"

enum cursor_aspect {
    CURSOR_SELECTION,
    CURSOR_STORE,
    CURSOR_SPLIT, /* it changes only how a batch's stacks are numbered */
    CURSOR_ASPECTS,
};

/* Each is one line of plain text, which is the same for options that differ only in order; or NULL if not known. */
struct cursor_use {
    char *texts[CURSOR_ASPECTS];
};

struct cursor_use cursor_use_of(const struct request *request, const char *database, const char *url,
                                const char *tenant);
void cursor_use_cleanup(struct cursor_use *use);
