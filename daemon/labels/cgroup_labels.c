/* `cgroup`, and what its path tells: the innermost systemd `unit`, and the id of the innermost `container`. */
#include "daemon/labels/label_source.h"

enum {
    CONTAINER_ID_LENGTH = 64
};

/* One name of a path, or a part of one. */
struct name {
    const char *at;
    size_t size;
};

static bool ends_with(struct name name, const char *suffix)
{
    size_t size = strlen(suffix);
    return name.size >= size && !memcmp(name.at + name.size - size, suffix, size);
}

/* Docker, containerd, CRI-O and Podman name a folder `ID`, `RUNTIME-ID.scope` or `SLICE:RUNTIME:ID`. NULL for others.
 */
static const char *container_id(struct name folder)
{
    if (ends_with(folder, ".scope"))
        folder.size -= strlen(".scope");
    /* conmon watches a container from outside it. */
    if (folder.size < CONTAINER_ID_LENGTH || memmem(folder.at, folder.size, "conmon", strlen("conmon")))
        return NULL;
    const char *id = folder.at + folder.size - CONTAINER_ID_LENGTH;
    bool stands_alone = id == folder.at || id[-1] == '-' || id[-1] == ':';
    return stands_alone && strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH ? id : NULL;
}

static void describe(void *state __attribute__((unused)), const struct thread_facts *thread, struct buffer *out)
{
    struct name unit = {"", 0}, container = {"", 0};
    for (const char *rest = thread->cgroup; *rest; rest += *rest == '/') {
        struct name folder = {rest, strcspn(rest, "/")};
        if (ends_with(folder, ".service") || ends_with(folder, ".scope"))
            unit = folder;
        const char *id = container_id(folder);
        if (id)
            container = (struct name){id, CONTAINER_ID_LENGTH};
        rest += folder.size;
    }
    put_label(out, "cgroup", thread->cgroup);
    put_label_bytes(out, "unit", unit.at, unit.size);
    put_label_bytes(out, "container", container.at, container.size);
}

const struct label_source cgroup_labels = {.describe = describe};
