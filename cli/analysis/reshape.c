#include "cli/analysis/reshape.h"

#include <sys/param.h>

#include "cli/analysis/plumbing.h"
#include "common/radix_sort.h"

/* A new tree over the profile's frames. */
struct rebuild {
    struct profile *profile;
    struct profile tree;
    uint32_t *depths;
    uint32_t *moved; /* by old node: 1 + its place in the new tree, or 0 */
    VECTOR(uint32_t) path;
};

static struct rebuild rebuild_start(struct profile *profile)
{
    struct rebuild rebuild = {profile, .depths = profile_depths(profile),
                              .moved = xcalloc(profile->nodes.count, sizeof(uint32_t))};
    profile_init(&rebuild.tree, profile->group_levels);
    rebuild.moved[ROOT_NODE] = 1 + ROOT_NODE;
    return rebuild;
}

/* Puts the new tree in the old one's place. */
static void rebuild_cleanup(struct rebuild *rebuild)
{
    struct profile *profile = rebuild->profile;
    vector_each (stack, &profile->stacks)
        tally_subtract(&profile->coverage.total, stack->self);
    tally_add(&profile->coverage.total, rebuild->tree.coverage.total);
    profile_swap_trees(profile, &rebuild->tree);
    profile_cleanup(&rebuild->tree);
    free(rebuild->depths);
    free(rebuild->moved);
    vector_free(&rebuild->path);
}

static bool is_code(const struct rebuild *rebuild, uint32_t node)
{
    return rebuild->depths[node] > rebuild->profile->group_levels;
}

/*
 * Copies the stacks into the new tree. `ends` gives, for each stack, the old node at which it now ends, or
 * DROPPED_NODE. `frames` gives each old node's new frame, or 0 to leave the node out.
 */
static void move_stacks(struct rebuild *rebuild, const uint32_t *ends, const uint32_t *frames, bool merges)
{
    struct profile *profile = rebuild->profile;
    uint32_t *moved = rebuild->moved;
    for (size_t i = 0; i < profile->stacks.count; i++)
        if (ends[i] != DROPPED_NODE)
            moved[ends[i]] = 1;
    vector_each (sum, &profile->sums)
        moved[sum->group] = 1;
    for (size_t id = profile->nodes.count - 1; id != ROOT_NODE; id--)
        moved[profile->nodes.at[id].parent] |= moved[id];
    for (uint32_t id = 1; id < profile->nodes.count; id++) {
        uint32_t parent = profile->nodes.at[id].parent, above = moved[parent] - 1;
        if (!moved[id])
            continue;
        bool vanishes =
            !frames[id] || (merges && is_code(rebuild, parent) && rebuild->tree.nodes.at[above].frame == frames[id]);
        moved[id] = 1 + (vanishes ? above : profile_child(&rebuild->tree, above, frames[id]));
    }
    for (size_t i = 0; i < profile->stacks.count; i++)
        if (ends[i] != DROPPED_NODE)
            profile_add(&rebuild->tree, moved[ends[i]] - 1, profile->stacks.at[i].self);
    vector_each (sample, &profile->samples) {
        uint32_t end = sample->node == DROPPED_NODE ? DROPPED_NODE : ends[profile->nodes.at[sample->node].stack - 1];
        sample->node = end == DROPPED_NODE ? end : moved[end] - 1;
    }
}

/* A frame's matches have a bit for each enum filter_kind, and then these bits. */
enum {
    IS_DROPPED = 1 << FILTER_KINDS,
    IS_MARKER = IS_DROPPED << 1,
    HAS_CODE_LEFT = IS_MARKER << 1
};

static uint16_t *match_frames(const struct profile *profile, const struct filters *filters, unsigned *kinds_used)
{
    uint16_t *matches = xcalloc(profile->frames.count, sizeof(*matches));
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        uint64_t mask = filters_mask(filters, kind);
        *kinds_used |= mask ? 1U << kind : 0;
        for (size_t id = 0; mask && id < profile->frames.count; id++)
            matches[id] |= profile->frames.at[id].marks & mask ? 1U << kind : 0;
    }
    unsigned must_match = *kinds_used & (1U << FILTER_SHOW | 1U << FILTER_IN);
    for (size_t id = 0; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.at[id];
        if (frame->marks & MARK_DROPPED || matches[id] & 1U << FILTER_HIDE || (matches[id] & must_match) != must_match)
            matches[id] |= IS_DROPPED;
        matches[id] |= frame->origin == ORIGIN_MARKER && strcmp(frame->name, MARKER_SMALL_CALLS) != 0 ? IS_MARKER : 0;
    }
    return matches;
}

/* Whether only their marks kept the node from merging with its caller when it was read. */
static bool is_overload_of_caller(const struct profile *profile, const struct query *query, uint32_t node)
{
    const struct profile_frame *frame = profile_frame_of(profile, node),
                               *caller = profile_frame_of(profile, profile->nodes.at[node].parent);
    return query->grouping->neighbours == NEIGHBOURS_MERGE_UNLESS_RECURSION && frame->unmarked == caller->unmarked &&
           frame != caller;
}

void reshape_filter(struct profile *profile, const struct query *query)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    unsigned used = 0;
    scoped(memory) uint16_t *matches = match_frames(profile, &query->filters, &used);
    /* For each node: every match on the path to it, its new frame, and the node at which --to cuts its stacks. */
    scoped(memory) uint16_t *passed = xcalloc(profile->nodes.count, sizeof(*passed));
    scoped(memory) uint32_t *frames = xcalloc(profile->nodes.count, sizeof(*frames));
    scoped(memory) uint32_t *cuts = used & 1U << FILTER_TO ? xcalloc(profile->nodes.count, sizeof(*cuts)) : NULL;
    for (uint32_t id = 1; id < profile->nodes.count; id++) {
        struct profile_node node = profile->nodes.at[id];
        frames[id] = node.frame;
        if (!is_code(&rebuild, id))
            continue;
        unsigned match = matches[node.frame];
        passed[id] = passed[node.parent] | (uint16_t)match;
        bool merges =
            frames[node.parent] && !(match & 1U << FILTER_AROUND) && is_overload_of_caller(profile, query, id);
        if (match & IS_DROPPED || used & ~passed[id] & 1U << FILTER_FROM || merges)
            frames[id] = 0;
        else if (!(match & 1U << FILTER_AROUND))
            frames[id] = profile->frames.at[node.frame].unmarked;
        passed[id] |= frames[id] && !(match & IS_MARKER) ? HAS_CODE_LEFT : 0;
        if (cuts)
            cuts[id] = match & 1U << FILTER_TO ? id : cuts[node.parent];
    }
    scoped(memory) uint32_t *ends = xcalloc(profile->stacks.count, sizeof(*ends));
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t leaf = profile->stacks.at[i].node, end = cuts ? cuts[leaf] : leaf;
        bool is_wanted = !(used & ~passed[leaf] & 1U << FILTER_FOCUS) && !(passed[leaf] & 1U << FILTER_IGNORE);
        bool is_untouched_marker = frames[end] && !cuts; /* a stack may be nothing but `[incomplete]` */
        ends[i] = is_wanted && (passed[end] & HAS_CODE_LEFT || is_untouched_marker) ? end : DROPPED_NODE;
        if (ends[i] == DROPPED_NODE && passed[leaf] & IS_MARKER)
            profile->coverage.incomplete -= MIN(profile->coverage.incomplete, profile->stacks.at[i].self.count);
    }
    move_stacks(&rebuild, ends, frames, query->grouping->neighbours == NEIGHBOURS_MERGE);
}

/* A stack is folded in one of two ways, so a node that both sorts share has two places in the new tree. */
enum stack_sort {
    WITHOUT_LANGUAGE,
    WITH_LANGUAGE,
    STACK_SORTS,
};

struct folded_node {
    uint32_t places[STACK_SORTS];
    uint8_t sort;        /* of the stack that ends here */
    uint8_t sorts_below; /* a bit for the sort of each stack that passes through */
};

static bool has_plumbing(const struct profile *profile)
{
    vector_each (frame, &profile->frames)
        if (frame->plumbing)
            return true;
    return false;
}

static struct folded_node *sort_stacks(const struct profile *profile)
{
    struct folded_node *nodes = xcalloc(profile->nodes.count, sizeof(*nodes));
    for (uint32_t id = 1; id < profile->nodes.count; id++)
        nodes[id].sort =
            nodes[profile->nodes.at[id].parent].sort || frame_is_of_language(profile_frame_of(profile, id));
    vector_each (stack, &profile->stacks)
        nodes[stack->node].sorts_below |= (uint8_t)(1U << nodes[stack->node].sort);
    for (size_t id = profile->nodes.count - 1; id != ROOT_NODE; id--)
        nodes[profile->nodes.at[id].parent].sorts_below |= nodes[id].sorts_below;
    return nodes;
}

void reshape_fold_plumbing(struct profile *profile)
{
    if (!has_plumbing(profile))
        return;
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    scoped(memory) struct folded_node *nodes = sort_stacks(profile);
    uint32_t last_group = ROOT_NODE;
    /* The groups go first, so that a node's id tells whether it is one. */
    for (int wants_code = 0; wants_code < 2; wants_code++) {
        for (uint32_t id = 1; id < profile->nodes.count; id++) {
            struct profile_node node = profile->nodes.at[id];
            enum plumbing plumbing = profile->frames.at[node.frame].plumbing;
            for (enum stack_sort sort = 0; is_code(&rebuild, id) == wants_code && sort < STACK_SORTS; sort++) {
                if (!(nodes[id].sorts_below & 1U << sort))
                    continue;
                bool goes = plumbing == PLUMBING_START_UP || (plumbing && sort == WITH_LANGUAGE);
                uint32_t above = nodes[node.parent].places[sort];
                nodes[id].places[sort] = goes ? above : profile_child(&rebuild.tree, above, node.frame);
                profile->coverage.has_folded_plumbing |= goes;
            }
        }
        last_group = wants_code ? last_group : (uint32_t)rebuild.tree.nodes.count - 1;
    }
    vector_each (stack, &profile->stacks) {
        uint32_t end = nodes[stack->node].places[nodes[stack->node].sort];
        if (end <= last_group && is_code(&rebuild, stack->node))
            end = profile_child(&rebuild.tree, end, profile->nodes.at[stack->node].frame);
        profile_add(&rebuild.tree, end, stack->self);
        rebuild.moved[stack->node] = 1 + end;
    }
    vector_each (sample, &profile->samples)
        sample->node = sample->node == DROPPED_NODE ? DROPPED_NODE : rebuild.moved[sample->node] - 1;
}

void reshape_rename(struct profile *profile, const uint32_t *new_ids, bool merges)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    scoped(memory) uint32_t *frames = xcalloc(profile->nodes.count, sizeof(*frames));
    for (uint32_t id = 1; id < profile->nodes.count; id++)
        frames[id] = is_code(&rebuild, id) ? new_ids[profile->nodes.at[id].frame] : profile->nodes.at[id].frame;
    scoped(memory) uint32_t *ends = xcalloc(profile->stacks.count, sizeof(*ends));
    for (size_t i = 0; i < profile->stacks.count; i++)
        ends[i] = profile->stacks.at[i].node;
    move_stacks(&rebuild, ends, frames, merges);
    vector_each (sum, &profile->sums) {
        sum->frame = new_ids[sum->frame];
        sum->group = rebuild.moved[sum->group] - 1;
    }
}

void reshape_cut_depth(struct profile *profile, uint64_t max_depth)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    scoped(memory) uint32_t *frames = xcalloc(profile->nodes.count, sizeof(*frames));
    scoped(memory) uint32_t *ends = xcalloc(profile->stacks.count, sizeof(*ends));
    for (size_t id = 0; id < profile->nodes.count; id++)
        frames[id] = rebuild.depths[id] > max_depth + profile->group_levels ? 0 : profile->nodes.at[id].frame;
    for (size_t i = 0; i < profile->stacks.count; i++)
        ends[i] = profile->stacks.at[i].node;
    move_stacks(&rebuild, ends, frames, false);
}

void reshape_drop_empty(struct profile *profile)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    scoped(memory) uint32_t *frames = xcalloc(profile->nodes.count, sizeof(*frames));
    scoped(memory) uint32_t *ends = xcalloc(profile->stacks.count, sizeof(*ends));
    for (size_t id = 0; id < profile->nodes.count; id++)
        frames[id] = profile->nodes.at[id].frame;
    for (size_t i = 0; i < profile->stacks.count; i++)
        ends[i] = (int64_t)profile->stacks.at[i].self.count > 0 ? profile->stacks.at[i].node : DROPPED_NODE;
    move_stacks(&rebuild, ends, frames, false);
}

static uint32_t move_group(struct rebuild *rebuild, uint32_t group)
{
    const struct profile_node *node = &rebuild->profile->nodes.at[group];
    if (!rebuild->moved[group])
        rebuild->moved[group] = 1 + profile_child(&rebuild->tree, move_group(rebuild, node->parent), node->frame);
    return rebuild->moved[group] - 1;
}

/* Fills `path` with the stack's frames of code, leaf first. Returns its group's node in the new tree. */
static uint32_t read_path(struct rebuild *rebuild, uint32_t node)
{
    rebuild->path.count = 0;
    size_t length = rebuild->depths[node] - rebuild->profile->group_levels;
    for (uint32_t *frame = vector_extend(&rebuild->path, length); length--;
         node = rebuild->profile->nodes.at[node].parent)
        *frame++ = rebuild->profile->nodes.at[node].frame;
    return move_group(rebuild, node);
}

/* Adds each stack's leaf under its group, and returns the new node of each. */
static uint32_t *add_leaves(struct rebuild *rebuild)
{
    const struct profile *profile = rebuild->profile;
    scoped(memory) uint32_t *groups = xcalloc(profile->nodes.count, sizeof(*groups));
    for (uint32_t id = 1; id < profile->nodes.count; id++)
        groups[id] = is_code(rebuild, id) ? groups[profile->nodes.at[id].parent] : id;
    uint32_t *leaves = xcalloc(profile->stacks.count, sizeof(*leaves));
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t node = profile->stacks.at[i].node, group = move_group(rebuild, groups[node]);
        leaves[i] =
            is_code(rebuild, node) ? profile_child(&rebuild->tree, group, profile->nodes.at[node].frame) : group;
    }
    return leaves;
}

void reshape_invert(struct profile *profile, const struct trim *trim)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    scoped(memory) uint32_t *leaves = add_leaves(&rebuild);
    scoped(memory) struct tally *totals = xcalloc(rebuild.tree.nodes.count, sizeof(*totals));
    for (size_t i = 0; i < profile->stacks.count; i++)
        tally_add(&totals[leaves[i]], profile->stacks.at[i].self);
    scoped(vector) struct keyed_list weights = {0};
    for (size_t id = 0; trim->limit && id < rebuild.tree.nodes.count; id++)
        vector_push(&weights, {~(uint64_t)totals[id].weight, id});
    int64_t least = weights.count > trim->limit ? (int64_t)~radix_select(&weights, trim->limit - 1).key : 0;

    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t node = leaves[i];
        rebuild.path.count = 0;
        if (totals[node].weight >= least && trim_keeps(trim, profile, totals[node]))
            read_path(&rebuild, profile->stacks.at[i].node);
        /* One past the depth, so that a tree can show that there is more. */
        for (size_t level = 1; level < rebuild.path.count && (!trim->max_depth || level <= trim->max_depth); level++)
            node = profile_child(&rebuild.tree, node, rebuild.path.at[level]);
        profile_add(&rebuild.tree, node, profile->stacks.at[i].self);
    }
}

/* A run of frames in a stack. Levels count from the root, and `until` is the one after the last. */
struct piece {
    int64_t since, until;
};

static void add_piece(struct rebuild *rebuild, uint32_t group, struct piece piece, struct tally self, bool merges)
{
    uint32_t node = group;
    for (int64_t level = piece.since; level < piece.until; level++) {
        uint32_t frame =
            rebuild->profile->frames.at[rebuild->path.at[rebuild->path.count - 1 - (size_t)level]].unmarked;
        if (!merges || node == group || rebuild->tree.nodes.at[node].frame != frame)
            node = profile_child(&rebuild->tree, node, frame);
    }
    if (node != group)
        profile_add(&rebuild->tree, node, self);
}

void reshape_around(struct profile *profile, const struct query *query, uint64_t mask, uint32_t centre)
{
    scoped(rebuild) struct rebuild rebuild = rebuild_start(profile);
    bool merges = query->grouping->neighbours == NEIGHBOURS_MERGE;
    scoped(memory) bool *is_centre = xcalloc(profile->frames.count, sizeof(*is_centre));
    scoped(memory) bool *has_centre = xcalloc(profile->nodes.count, sizeof(*has_centre));
    for (size_t id = 1; id < profile->frames.count; id++)
        is_centre[id] = profile->frames.at[id].marks & mask || profile->frames.at[id].unmarked == centre;
    for (uint32_t id = 1; id < profile->nodes.count; id++)
        has_centre[id] = has_centre[profile->nodes.at[id].parent] ||
                         (is_centre[profile->nodes.at[id].frame] && is_code(&rebuild, id));
    profile->coverage.incomplete = 0; /* a neighbourhood has no root to reach */
    vector_each (stack, &profile->stacks) {
        if (!has_centre[stack->node])
            continue;
        uint32_t group = read_path(&rebuild, stack->node);
        int64_t depth = (int64_t)rebuild.path.count;
        struct piece piece = {0, 0};
        for (int64_t level = 0; level < depth; level++) {
            if (!is_centre[rebuild.path.at[depth - 1 - level]])
                continue;
            int64_t since = MAX(level - query->filters.callers, 0);
            if (since > piece.until) {
                add_piece(&rebuild, group, piece, stack->self, merges);
                piece.since = since;
            }
            piece.until = MIN(level + query->filters.callees + 1, depth);
        }
        add_piece(&rebuild, group, piece, stack->self, merges);
    }
}
