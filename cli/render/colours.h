/* The colours of boxes, as CSS has them. All are light, for dark text, and valid until the next call. */
#pragma once

#include "cli/analysis/diff.h"

#define GROUP_COLOUR "hsl(220,18%,80%)"
#define REST_COLOUR "hsl(220,10%,91%)"

/* A hue for the origin, with a shade for the module and the name. */
const char *frame_colour(const struct profile_frame *frame);
/* Red for more and blue for less. A larger change has a deeper colour, and noise is grey. */
const char *change_colour(const struct change *change);

struct legend_entry {
    const char *name, *colour;
};

/* A row without a name ends each of these tables. */
extern const struct legend_entry origin_legend[], change_legend[];
