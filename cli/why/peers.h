/* Finds the host on which a party differs from the same party on all the others. */
#pragma once

#include "cli/why/finding.h"

/* Each party's mean level of each indicator, on each host. Each is held as a finding, in case it is the odd one. */
struct peers {
    struct findings levels;
};

void peers_add(struct peers *peers, const struct survey *survey, struct window asked);
/* A party that has a finding of its own about that indicator gets no second one. */
struct error *peers_find(struct peers *peers, struct findings *out);
void peers_cleanup(struct peers *peers);
