/*
 * Says what changed in a window. docs/why.md has the method. The code uses these words:
 *
 *   history    one database
 *   party      whom a finding is about: a job in its home, which is a workload, a container or a unit
 *   indicator  what is watched of a party: its CPU time, its memory, or one cause of waiting
 *   subject    one indicator of one party, or of one of its functions
 *   step       one slot of a tier
 *   survey     a stretch of a history, with a series of steps for each subject
 *   level      a series' amount for each second; for a function, its share of its party's CPU time
 *   episode    a stretch in which a series is clearly away from its usual level
 *   culprit    the function that explains a finding
 *
 * survey.c reads each history. candidates.c makes a finding of each episode, and routine.c drops those that happen
 * every day. culprit.c says what sort of change each is, peers.c adds the hosts that differ from the others, and
 * folding.c merges effects into their causes. wording.c and evidence.c put what is left into words and commands.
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
