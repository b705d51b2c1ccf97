/* Which tier answers for each part of a window. */
#pragma once

#include "schema/read/reader_state.h"

/* Its blocks are those of the tier, and those of lower ones that are not rolled up yet. */
struct plan_part {
    enum tier tier;
    struct window slots;
};

struct plan {
    VECTOR_FIELDS(struct plan_part);
};

/* Returns the window that the parts really cover, which is wider where only coarse slots are left. */
struct window plan_scan(struct store_reader *store, const struct store_query *query, struct plan *out);
