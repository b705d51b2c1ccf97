#include "cli/analysis/call_tree.h"

#include "cli/analysis/pattern.h"

void call_tree_init(struct call_tree *tree, const struct profile *profile, const struct diff *diff)
{
    *tree = (struct call_tree){.profile = diff ? &diff->after : profile, .diff = diff};
    tree->links = profile_links(tree->profile);
    tree->totals = profile_totals(tree->profile);
    tree->base_totals = diff ? profile_totals(&diff->before) : NULL;
}

void call_tree_cleanup(struct call_tree *tree)
{
    free(tree->links);
    free(tree->totals);
    free(tree->base_totals);
    free(tree->keys);
}

void tree_rows_cleanup(struct tree_rows *rows)
{
    vector_free(&rows->rows);
    vector_free(&rows->changes);
    vector_free(&rows->boxes);
}

static void add_self(struct node_sum *sum, const struct call_tree *tree, uint32_t node)
{
    tally_add(&sum->row.self, profile_self(tree->profile, node));
    if (tree->diff)
        tally_add(&sum->base.self, profile_self(&tree->diff->before, node));
}

void node_sum_add(struct node_sum *sum, const struct call_tree *tree, uint32_t node)
{
    add_self(sum, tree, node);
    tally_add(&sum->row.total, tree->totals[node]);
    if (tree->diff)
        tally_add(&sum->base.total, tree->base_totals[node]);
}

void tree_rows_add(struct tree_rows *rows, const struct call_tree *tree, const struct node_sum *sum)
{
    vector_push(&rows->rows, sum->row);
    if (tree->diff)
        vector_push(&rows->changes, diff_change(tree->diff, &sum->base, &sum->row));
}

/* Whether the pattern matches each frame. */
static bool *try_frames(const struct profile *profile, struct pattern *pattern)
{
    bool *matches = xcalloc(profile->frames.count, sizeof(*matches));
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.at[id];
        struct function function = {.name = frame->bare_name, .instance = "", .namespace_name = frame->namespace_name};
        struct module module = {.name = frame->module, .path = ""};
        matches[id] = pattern_matches(pattern, &(struct code){&function, &module, .file = frame->file}, frame->name);
    }
    return matches;
}

void view_matches(const struct call_tree *tree, const char *text, struct tree_rows *out)
{
    const struct profile *profile = tree->profile;
    scoped(pattern) struct pattern pattern = pattern_new(text);
    pattern.is_search = true;
    scoped(memory) bool *matches = try_frames(profile, &pattern);
    scoped(memory) bool *is_counted = xcalloc(profile->nodes.count, sizeof(*is_counted));
    struct node_sum sum = {0};
    for (uint32_t node = 1; node < profile->nodes.count; node++) {
        is_counted[node] = is_counted[profile->nodes.at[node].parent];
        if (!matches[profile->nodes.at[node].frame])
            continue;
        /* An outer match has this one's total already, but not its self. */
        (is_counted[node] ? add_self : node_sum_add)(&sum, tree, node);
        is_counted[node] = true;
    }
    tree_rows_add(out, tree, &sum);
}
