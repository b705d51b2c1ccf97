/*
 * One walk of the tree keeps a running sum of the samples passed. A frame's total is what that sum gains while the
 * frame is on the path, so recursion counts once and no node needs a total of its own.
 */
#include "cli/analysis/rows.h"

struct frame_state {
    uint32_t on_path; /* how many times it is on the current path */
    uint32_t row;     /* 1 + the place of its latest row */
};

struct walk {
    const struct profile *profile;
    const struct node_links *links;
    struct frame_state *frames;
    struct rows *rows;
    struct tally passed;
    bool joins_groups;
    uint32_t group;
    size_t group_start; /* the rows before it are other groups' */
};

static void enter(struct walk *walk, uint32_t node)
{
    uint32_t frame = walk->profile->nodes.at[node].frame;
    struct frame_state *state = &walk->frames[frame];
    if (state->row <= walk->group_start) {
        vector_push(walk->rows, {.frame = frame, .node = walk->group});
        state->row = (uint32_t)walk->rows->count;
    }
    struct row *row = &walk->rows->at[state->row - 1];
    if (!state->on_path++)
        tally_subtract(&row->total, walk->passed);
    struct tally self = profile_self(walk->profile, node);
    tally_add(&row->self, self);
    tally_add(&walk->passed, self);
}

static void leave(struct walk *walk, uint32_t node)
{
    struct frame_state *state = &walk->frames[walk->profile->nodes.at[node].frame];
    if (!--state->on_path)
        tally_add(&walk->rows->at[state->row - 1].total, walk->passed);
}

static void walk_code(struct walk *walk, uint32_t group)
{
    walk->group = walk->joins_groups ? ROOT_NODE : group;
    walk->group_start = group == ROOT_NODE || walk->joins_groups ? 0 : walk->rows->count;
    for (uint32_t node = walk->links[group].first_child; node;) {
        enter(walk, node);
        uint32_t next = walk->links[node].first_child;
        for (; !next && node != group; node = walk->profile->nodes.at[node].parent) {
            leave(walk, node);
            next = walk->links[node].next_sibling;
        }
        node = next;
    }
}

static void walk_groups(struct walk *walk, uint32_t node, unsigned levels_left)
{
    if (!levels_left) {
        walk_code(walk, node);
        return;
    }
    for (uint32_t child = walk->links[node].first_child; child; child = walk->links[child].next_sibling)
        walk_groups(walk, child, levels_left - 1);
}

static void add_rows(const struct profile *profile, struct rows *rows, bool joins_groups)
{
    scoped(memory) struct node_links *links = profile_links(profile);
    scoped(memory) struct frame_state *frames = xcalloc(profile->frames.count, sizeof(*frames));
    for (uint32_t row = 0; row < rows->count; row++)
        frames[rows->at[row].frame].row = row + 1;
    struct walk walk = {
        .profile = profile, .links = links, .frames = frames, .rows = rows, .joins_groups = joins_groups};
    walk_groups(&walk, ROOT_NODE, profile->group_levels);
}

void view_flat_add(const struct profile *profile, struct rows *rows)
{
    add_rows(profile, rows, false);
}

void view_flat_whole(const struct profile *profile, enum sort_key sort, struct rows *out)
{
    add_rows(profile, out, true);
    rows_sort(out->at, out->count, profile, sort);
}

void view_flat_finish(const struct profile *profile, struct rows *rows)
{
    view_flat_add(profile, rows);
    scoped(id_map) struct id_map places = {0};
    for (uint32_t i = 0; profile->sums.count && i < rows->count; i++)
        id_map_set(&places, pair_key(rows->at[i].node, rows->at[i].frame), i + 1);
    vector_each (sum, &profile->sums) {
        uint32_t place = id_map_intern(&places, pair_key(sum->group, sum->frame), (uint32_t)rows->count + 1);
        if (place > rows->count)
            vector_push(rows, {.frame = sum->frame, .node = sum->group});
        tally_add(&rows->at[place - 1].self, sum->self);
        tally_add(&rows->at[place - 1].total, sum->total);
        /* Two frames of one stack can have turned out to be one function after they were summed. */
        if (rows->at[place - 1].total.count > profile->coverage.total.count)
            rows->at[place - 1].total = profile->coverage.total;
    }
}

void view_flat(const struct profile *profile, const struct trim *trim, struct rows *out)
{
    view_flat_finish(profile, out);
    rows_rank(out, profile, trim);
}
