#include "cli/analysis/rows.h"

void view_stacks_unranked(const struct profile *profile, struct rows *out)
{
    vector_each (stack, &profile->stacks) {
        uint32_t frame = profile->nodes.at[stack->node].frame;
        vector_push(out, {.self = stack->self, .total = stack->self, .frame = frame, .node = stack->node});
    }
}

void view_stacks(const struct profile *profile, const struct trim *trim, struct rows *out)
{
    view_stacks_unranked(profile, out);
    rows_rank(out, profile, trim);
}
