#include "cli/analysis/reshape.h"

/* Builds the tree again without the dropped nodes. Their time and their children go to the nearest caller kept. */
static void drop_nodes(struct profile *profile, const bool *dropped)
{
    scoped(profile) struct profile kept;
    profile_init(&kept, profile->group_levels);
    scoped(memory) uint32_t *moved = xcalloc(profile->nodes.count, sizeof(*moved));
    for (size_t id = 1; id < profile->nodes.count; id++) {
        struct profile_node node = profile->nodes.at[id];
        moved[id] = dropped[id] ? moved[node.parent] : profile_child(&kept, moved[node.parent], node.frame);
    }
    vector_each (stack, &profile->stacks)
        profile_add(&kept, moved[stack->node], stack->self);

    struct profile old = *profile;
    profile->nodes = kept.nodes;
    profile->stacks = kept.stacks;
    profile->children = kept.children;
    kept.nodes = old.nodes;
    kept.stacks = old.stacks;
    kept.children = old.children;
}

void reshape_cut_depth(struct profile *profile, uint64_t max_depth)
{
    scoped(memory) uint32_t *depths = profile_depths(profile);
    scoped(memory) bool *dropped = xcalloc(profile->nodes.count, sizeof(*dropped));
    for (size_t node = 0; node < profile->nodes.count; node++)
        dropped[node] = depths[node] > max_depth + profile->group_levels;
    drop_nodes(profile, dropped);
}
