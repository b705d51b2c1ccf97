/*
 * Says what changed in a window. docs/why.md has the method. Each database is surveyed; the episodes in its series are
 * candidates; those that are routine are dropped; the rest are explained, and folded into their causes.
 */
#pragma once

#include "cli/why/finding.h"
#include "schema/upkeep/excerpt.h"

struct why {
    VECTOR(struct history *) histories;
    struct window asked;   /* the part of the window that has data */
    struct window earlier; /* what it was compared with, beside earlier days; empty if nothing */
    bool has_several_hosts;
    struct findings findings;
    size_t omitted;
};

struct why_request {
    const char *const *paths;
    size_t path_count;
    const struct selection *selection; /* An open start means an hour before the end of the data. */
    size_t limit;
    bool wants_fine;
};

struct error *why_find(struct why *why, const struct why_request *request);
void why_cleanup(struct why *why);
/* What another machine must send for it. */
void why_list_parts(struct window asked, int64_t now, bool wants_fine, struct history_parts *out);
