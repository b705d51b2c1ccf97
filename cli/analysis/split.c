#include "cli/analysis/split.h"

#include "common/hash.h"
#include "schema/model/label_keys.h"

static struct profile_frame named(const char *name)
{
    return (struct profile_frame){.name = *name ? name : NO_GROUP};
}

static struct profile_frame task(const struct owner *owner, const char *name, uint32_t id, struct buffer *scratch)
{
    if (!*owner->process.boot_id) /* a file that knows no processes */
        return named("");
    /* Coarse data knows no threads, and no brief processes. */
    if (owner->process.exec == BRIEF_PROCESSES || (!id && owner->process.pid))
        buffer_printf(scratch, "%s (%s)", name, owner->process.pid ? "all threads" : "brief processes");
    else
        buffer_printf(scratch, "%s (%u)", name, id);
    return (struct profile_frame){
        .name = buffer_text(scratch),
        .bare_name = owner->process.exec == BRIEF_PROCESSES ? NULL : name,
        .pid = owner->process.pid,
        .identity = hash_bytes(&owner->process.exec, sizeof(owner->process.exec), owner_lifetime(owner)),
    };
}

static struct profile_frame by_process(const struct owner *owner, struct buffer *scratch)
{
    return task(owner, owner->thread.program, owner->process.pid, scratch);
}

static struct profile_frame by_thread(const struct owner *owner, struct buffer *scratch)
{
    struct profile_frame frame = task(owner, owner->thread.name, owner->thread.tid, scratch);
    frame.tid = owner->thread.tid;
    return frame;
}

static struct profile_frame by_program(const struct owner *owner, struct buffer *scratch)
{
    (void)scratch;
    return named(owner->thread.program);
}

static struct profile_frame by_unit(const struct owner *owner, struct buffer *scratch)
{
    (void)scratch;
    return named(owner_label(owner, "unit"));
}

static struct profile_frame by_container(const struct owner *owner, struct buffer *scratch)
{
    (void)scratch;
    return named(owner_label(owner, "container"));
}

static struct profile_frame by_user(const struct owner *owner, struct buffer *scratch)
{
    (void)scratch;
    return named(owner_label(owner, *owner_label(owner, "user") ? "user" : "uid"));
}

static struct profile_frame by_host(const struct owner *owner, struct buffer *scratch)
{
    (void)scratch;
    return named(owner->process.host);
}

const struct split splits[] = {
    {"process", "PROCESS", "pid", true, false, by_process, KNOWS_PROCESSES},
    {"thread", "THREAD", "tid", true, true, by_thread, KNOWS_THREADS},
    {"program", "PROGRAM", "comm", false, false, by_program, KNOWS_PROGRAMS},
    {"unit", "UNIT", "unit", false, false, by_unit, KNOWS_UNITS},
    {"container", "CONTAINER", "container", false, false, by_container, KNOWS_CONTAINERS},
    {"user", "USER", "user", false, false, by_user, KNOWS_USERS},
    {"host", "HOST", "host", false, false, by_host, 0},
    {0},
};

uint32_t thread_frame(const struct owner *owner, struct profile *profile)
{
    scoped(vector) struct buffer scratch = {0};
    struct profile_frame frame = by_thread(owner, &scratch);
    frame.owner = (struct owner *)owner;
    return profile_frame_id(profile, frame);
}

uint32_t split_node(const struct split_list *list, const struct owner *owner, struct profile *profile)
{
    scoped(vector) struct buffer scratch = {0};
    uint32_t node = ROOT_NODE;
    vector_each (split, list) {
        scratch.count = 0;
        node = profile_child(profile, node, profile_frame_id(profile, (*split)->group_of(owner, &scratch)));
    }
    return node;
}
