/* All that an input needs to know to add its samples to a profile. */
#pragma once

#include "cli/analysis/grouping.h"
#include "cli/analysis/selection.h"
#include "cli/analysis/split.h"

struct query {
    struct selection selection;
    struct split_list splits;
    const struct grouping *grouping; /* NULL if the view needs no code, so that none is read */
};
