/* A flame graph as one SVG file. It shows without its script, which adds zoom and search. */
#pragma once

#include "cli/render/tree_reports.h"

void flame_svg_append(struct buffer *out, struct tree_view *view);
