/*
 * The lines that draw a tree. Only a fork indents: a row with no guide of its own is the one callee of the row above,
 * so long chains of calls cost no width.
 */
#pragma once

#include "cli/render/report.h"

struct tree_guides {
    bool *has_next_sibling; /* by row */
    VECTOR(uint32_t) forks; /* by depth: how many lie on the way to the latest row there */
    VECTOR(bool) continues; /* by fork: whether more branches follow */
};

void tree_guides_init(struct tree_guides *guides, const struct report *report);
void tree_guides_cleanup(struct tree_guides *guides);
/*
 * Call it for each row in order. If the guides are wider than `most` columns, their left end is replaced by the number
 * of forks. Returns the width taken.
 */
size_t tree_guides_append(struct tree_guides *guides, const struct report *report, size_t row, size_t most,
                          struct buffer *out);
