#include "daemon/labels/cgroup_labels.h"

#include "common/text.h"

enum {
    CONTAINER_ID_LENGTH = 64
};

/* `pick` gives the part of a folder's name that is the label, or NULL. */
static char *innermost(const char *path, const char *(*pick)(char *folder))
{
    scoped(memory) char *copy = xstrdup(path);
    const char *label = "";
    for (char *rest = copy, *folder; (folder = strsep(&rest, "/"));) {
        const char *picked = pick(folder);
        label = picked ? picked : label;
    }
    return xstrdup(label);
}

static const char *pick_unit(char *folder)
{
    return text_ends_with(folder, ".service") || text_ends_with(folder, ".scope") ? folder : NULL;
}

/* `ID`, `RUNTIME-ID.scope` or `SLICE:RUNTIME:ID`. conmon watches a container from outside it. */
static const char *pick_container(char *folder)
{
    if (text_ends_with(folder, ".scope"))
        *strrchr(folder, '.') = 0;
    size_t length = strlen(folder);
    if (length < CONTAINER_ID_LENGTH || strstr(folder, "conmon"))
        return NULL;
    const char *id = folder + length - CONTAINER_ID_LENGTH;
    bool stands_alone = id == folder || id[-1] == '-' || id[-1] == ':';
    return stands_alone && strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH ? id : NULL;
}

char *unit_of_cgroup(const char *path)
{
    return innermost(path, pick_unit);
}

char *container_of_cgroup(const char *path)
{
    return innermost(path, pick_container);
}
