#include "cli/formats/group_labels.h"

#include "common/text.h"

const struct label_name label_names[LABEL_COUNT] = {
    [LABEL_HOST] = {"host", "host.name"},
    [LABEL_UNIT] = {"unit", "systemd.unit"},
    [LABEL_CONTAINER] = {"container", "container.id"},
    [LABEL_USER] = {"user", "process.owner"},
    [LABEL_PROGRAM] = {"program", "process.executable.name"},
    [LABEL_PID] = {"pid", "process.pid"},
    [LABEL_COMM] = {"comm", "thread.name"},
    [LABEL_TID] = {"tid", "thread.id"},
};

static void add_level(struct group_labels *labels, const struct split *split, const struct profile_frame *frame)
{
    if (!strcmp(frame->name, NO_GROUP))
        return;
    for (enum label_place label = 0; label < LABEL_COUNT; label++)
        if (!strcmp(split->name, label_names[label].plain))
            labels->at[label].text = frame->name;
    if (!split->has_pid)
        return;
    labels->at[LABEL_PID].number = frame->pid;
    if (frame->tid) {
        labels->at[LABEL_TID].number = frame->tid;
        labels->at[LABEL_COMM].text = frame->bare_name;
    } else if (!labels->at[LABEL_PROGRAM].text) {
        labels->at[LABEL_PROGRAM].text = frame->bare_name;
    }
}

struct group_labels group_labels(const struct profile *profile, const struct query *query, uint32_t group)
{
    struct group_labels labels = {0};
    for (unsigned level = profile->group_levels; level--; group = profile->nodes.at[group].parent)
        if (level < query->splits.count)
            add_level(&labels, query->splits.at[level], profile_frame_of(profile, group));
    return labels;
}

char *group_service_name(const struct group_labels *labels)
{
    const char *unit = labels->at[LABEL_UNIT].text, *program = labels->at[LABEL_PROGRAM].text;
    if (unit && text_ends_with(unit, ".service"))
        return xasprintf("%.*s", (int)(strrchr(unit, '.') - unit), unit);
    return program ? xstrdup(program) : NULL;
}

uint32_t group_of_node(const struct profile *profile, uint32_t node)
{
    if (!profile->group_levels)
        return ROOT_NODE;
    /* When the scout reaches the root, the node that trails it by the number of levels is the group. */
    uint32_t scout = node;
    for (unsigned level = 0; level < profile->group_levels; level++)
        scout = profile->nodes.at[scout].parent;
    for (; scout != ROOT_NODE; scout = profile->nodes.at[scout].parent)
        node = profile->nodes.at[node].parent;
    return node;
}
