#include "schema/coarse_tree.h"

#include "common/radix_sort.h"

void coarse_tree_cleanup(struct coarse_tree *tree)
{
    vector_free(&tree->nodes);
    vector_free(&tree->sums);
    vector_free(&tree->placed);
    vector_free(&tree->path);
    id_map_free(&tree->children);
    id_map_free(&tree->sum_of_name);
}

/* Node 0 is above the roots. */
static uint32_t child_of(struct coarse_tree *tree, uint32_t parent, uint32_t place)
{
    vector_pad(&tree->nodes, 1);
    uint32_t fresh = (uint32_t)tree->nodes.count, id = parent + 1;
    if (id != fresh && (tree->nodes.at[id].parent != parent || tree->nodes.at[id].place != place))
        id = id_map_intern(&tree->children, pair_key(parent, place), fresh);
    if (id == fresh)
        vector_push(&tree->nodes, {parent, place, .root = parent ? tree->nodes.at[parent].root : fresh});
    return id;
}

static struct coarse_sum *sum_of(struct coarse_tree *tree, uint32_t root, uint32_t name)
{
    uint32_t place = id_map_intern(&tree->sum_of_name, pair_key(root, name), (uint32_t)tree->sums.count + 1);
    if (place > tree->sums.count)
        vector_push(&tree->sums, {.root = root, .name = name});
    return &tree->sums.at[place - 1];
}

static struct place place_at(const struct block *block, uint32_t node)
{
    uint32_t location = block->nodes.at[node].location;
    return block->places.count ? block->places.at[location] : (struct place){location, 0};
}

static struct error *place_stack(struct coarse_tree *tree, const struct block *block, uint32_t leaf, uint32_t root,
                                 uint32_t *out)
{
    uint32_t *placed = tree->placed.at, top = leaf;
    tree->path.count = 0;
    for (; top != NO_NODE && tree->nodes.at[placed[top]].root != root; top = block->nodes.at[top].parent)
        vector_push(&tree->path, top);
    *out = top == NO_NODE ? root : placed[top];
    while (tree->path.count) {
        uint32_t node = tree->path.at[--tree->path.count], id = 0;
        struct place place = place_at(block, node);
        TRY(place_index_find(tree->index, (struct place){place.location, place.frames ? place.frames : ALL_FRAMES},
                             &id));
        *out = placed[node] = child_of(tree, *out, id);
    }
    return NULL;
}

static struct error *add_stack(struct coarse_tree *tree, const struct block *block, uint64_t key, struct tally tally)
{
    uint32_t leaf = (uint32_t)key, node = 0, with_lines = 0;
    TRY(place_stack(tree, block, leaf, (uint32_t)(key >> 32), &node));
    if (!block->places.count)
        tally_add(&tree->nodes.at[node].unsummed, tally);
    TRY(place_index_find(tree->index, place_at(block, leaf), &with_lines));
    if (with_lines != tree->nodes.at[node].place)
        node = child_of(tree, node, with_lines);
    tally_add(&tree->nodes.at[node].self, tally);
    return NULL;
}

static struct error *add_summary(struct coarse_tree *tree, const struct summary *summary, const struct id_map *owners)
{
    const struct place_index *index = tree->index;
    size_t next = 0;
    vector_each (owner, &summary->owners) {
        uint32_t root = child_of(tree, 0, id_map_get(owners, owner->thread));
        for (size_t end = next + owner->row_count; next < end; next++) {
            const struct summary_row *row = &summary->rows.at[next];
            uint32_t id = 0;
            TRY(place_index_find(tree->index,
                                 (struct place){row->place.location, row->place.frames ? row->place.frames : 1}, &id));
            const struct known_place *known = &index->places.at[id - 1];
            struct coarse_sum *sum = sum_of(tree, root, index->names.at[known->first_name + known->name_count - 1]);
            tally_add(&sum->self, row->self);
            tally_add(&sum->total, row->total);
        }
    }
    return NULL;
}

struct error *coarse_tree_add(struct coarse_tree *tree, const struct block *block, const struct summary *summary,
                              const struct id_map *owners)
{
    scoped(vector) struct keyed_list sorted = {0};
    for (uint32_t i = 0, root = 0; i < block->samples.count; i++) {
        const struct sample *sample = &block->samples.at[i];
        if (!i || sample->thread != sample[-1].thread)
            root = child_of(tree, 0, id_map_get(owners, sample->thread));
        vector_push(&sorted, {pair_key(root, sample->stack), i});
    }
    radix_sort(&sorted);
    tree->placed.count = 0;
    vector_pad(&tree->placed, block->nodes.count);
    struct tally tally = {0};
    vector_each (item, &sorted) {
        tally_add(&tally, (struct tally){block->samples.at[item->value].count, block->samples.at[item->value].weight});
        if (item < vector_last(&sorted) && item[1].key == item->key)
            continue;
        TRY(add_stack(tree, block, item->key, tally));
        tally = (struct tally){0};
    }
    return summary ? add_summary(tree, summary, owners) : NULL;
}

/* Depth first. A name's total is what is passed while it is on the path, so recursion counts once. */
struct walk {
    struct coarse_tree *tree;
    uint32_t *first_child, *next_sibling;
    uint32_t *on_path, *sum_of; /* by name; the second is 1 + a place in the sums, perhaps of another root */
    struct tally passed;
};

static struct coarse_sum *current_sum(struct walk *walk, uint32_t root, uint32_t name)
{
    struct coarse_tree *tree = walk->tree;
    if (!walk->sum_of[name] || tree->sums.at[walk->sum_of[name] - 1].root != root) {
        const struct coarse_sum *sum = sum_of(tree, root, name);
        walk->sum_of[name] = (uint32_t)(sum - tree->sums.at) + 1;
    }
    return &tree->sums.at[walk->sum_of[name] - 1];
}

static void visit(struct walk *walk, uint32_t id, bool is_entering)
{
    const struct coarse_node *node = &walk->tree->nodes.at[id];
    const struct known_place *known = &walk->tree->index->places.at[node->place - 1];
    for (uint32_t i = 0; i < known->name_count; i++) {
        uint32_t name = walk->tree->index->names.at[known->first_name + i];
        struct coarse_sum *sum = current_sum(walk, node->root, name);
        if (is_entering && !walk->on_path[name]++)
            tally_subtract(&sum->total, walk->passed);
        if (!is_entering && !--walk->on_path[name])
            tally_add(&sum->total, walk->passed);
        if (is_entering && i + 1 == known->name_count)
            tally_add(&sum->self, node->unsummed);
    }
    if (is_entering)
        tally_add(&walk->passed, node->unsummed);
}

static void sum_fine_samples(struct coarse_tree *tree)
{
    size_t names = tree->index->name_places.count + 1;
    scoped(memory) uint32_t *first_child = xcalloc(tree->nodes.count, 4), *next_sibling = xcalloc(tree->nodes.count, 4);
    scoped(memory) uint32_t *on_path = xcalloc(names, 4), *sums = xcalloc(names, 4);
    struct walk walk = {tree, first_child, next_sibling, on_path, sums, {0}};
    bool has_any = false;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id; id--) {
        next_sibling[id] = first_child[tree->nodes.at[id].parent];
        first_child[tree->nodes.at[id].parent] = id;
        has_any |= tree->nodes.at[id].unsummed.count;
    }
    for (uint32_t root = has_any ? first_child[0] : 0; root; root = next_sibling[root]) {
        for (uint32_t id = first_child[root], next; id; id = next) {
            visit(&walk, id, true);
            for (next = first_child[id]; !next && id != root; id = tree->nodes.at[id].parent) {
                visit(&walk, id, false);
                next = next_sibling[id];
            }
        }
    }
}

static void sum_owners(const struct coarse_tree *tree, struct summary *out, uint32_t *owner_of)
{
    scoped(memory) bool *is_incomplete = xcalloc(tree->nodes.count, sizeof(*is_incomplete));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct coarse_node *node = &tree->nodes.at[id];
        if (!node->parent) {
            owner_of[id] = (uint32_t)out->owners.count;
            vector_push(&out->owners, {.thread = node->place});
            continue;
        }
        is_incomplete[id] = is_incomplete[node->parent] || tree->index->places.at[node->place - 1].is_marker;
        tally_add(&out->owners.at[owner_of[node->root]].total, node->self);
        out->owners.at[owner_of[node->root]].incomplete += is_incomplete[id] ? node->self.count : 0;
    }
}

void coarse_tree_summarise(struct coarse_tree *tree, struct summary *out)
{
    sum_fine_samples(tree);
    scoped(memory) uint32_t *owner_of = xcalloc(tree->nodes.count, sizeof(*owner_of));
    sum_owners(tree, out, owner_of);
    scoped(vector) struct keyed_list sorted = {0};
    vector_each (sum, &tree->sums)
        vector_push(&sorted, {pair_key(sum->root, tree->index->name_places.at[sum->name - 1].location),
                              (uint64_t)(sum - tree->sums.at)});
    radix_sort(&sorted);
    vector_each (item, &sorted) {
        const struct coarse_sum *sum = &tree->sums.at[item->value];
        vector_push(&out->rows, {tree->index->name_places.at[sum->name - 1], sum->self, sum->total});
        out->owners.at[owner_of[sum->root]].row_count++;
    }
}
