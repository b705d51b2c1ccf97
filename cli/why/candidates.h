/* Turns the episodes in a survey's series into findings that are yet to be checked and explained. */
#pragma once

#include "cli/why/finding.h"

/* Adds the episodes of each party's totals, or with `of_functions` those of its functions' shares. */
void candidates_add(const struct survey *survey, struct window asked, bool of_functions, struct findings *out);
/* Moves a finding's start to where finer tiers put it. */
struct error *candidate_refine_start(struct finding *finding);
