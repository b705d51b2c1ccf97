#include "daemon/labels/threads.h"

#include <pwd.h>

#include "common/hash.h"
#include "common/text.h"
#include "daemon/capture/records.h"
#include "daemon/labels/cgroup_labels.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

enum {
    USERS_MAX = 1 << 16
};

static void forget_users(struct this_boot *boot)
{
    id_map_free(&boot->name_of_uid);
    string_pool_free(&boot->user_names);
}

void this_boot_cleanup(struct this_boot *boot)
{
    forget_users(boot);
    lifetimes_cleanup(&boot->lifetimes);
}

struct error *this_boot_read(struct this_boot *out)
{
    scoped(file) FILE *file = fopen(BOOT_ID, "re");
    if (!file || !fgets(out->id, sizeof(out->id), file) || gethostname(out->host, sizeof(out->host)))
        return error_errno("cannot read " BOOT_ID);
    out->id[strcspn(out->id, "\n")] = 0;
    return NULL;
}

static const char *keep(struct threads_of_epoch *known, char *text)
{
    scoped(memory) char *owned = text;
    return string_pool_keep(&known->strings, owned);
}

void threads_add_cgroup(struct threads_of_epoch *known, const struct cgroup_record *record)
{
    if (id_map_get(&known->cgroup_of_id, record->id))
        return;
    const char *path = keep(known, record_path(&record->record, sizeof(*record)));
    vector_push(&known->cgroups, {path, keep(known, unit_of_cgroup(path)), keep(known, container_of_cgroup(path))});
    id_map_set(&known->cgroup_of_id, record->id, (uint32_t)known->cgroups.count);
}

/* A look-up may go to a directory service and hold up a commit, so each user gets one. */
static const char *user_name(struct this_boot *boot, uint32_t uid)
{
    if (boot->name_of_uid.count >= USERS_MAX)
        forget_users(boot);
    uint32_t id = id_map_get(&boot->name_of_uid, uid);
    if (!id) {
        const struct passwd *user = getpwuid(uid);
        scoped(memory) char *name = user && *user->pw_name ? xstrdup(user->pw_name) : xasprintf("%u", uid);
        id = string_pool_intern(&boot->user_names, name);
        id_map_set(&boot->name_of_uid, uid, id);
    }
    return string_pool_text(&boot->user_names, id);
}

static void name_program(const struct task_identity *task, char *program)
{
    snprintf(program, NAME_SIZE, "%.*s", NAME_SIZE - 1, task->program);
    /* `kworker/3:1` and `ksoftirqd/3` are one program each, however many CPUs there are. */
    char *slash = strchr(program, '/');
    if (slash && slash > program && (strchr("0123456789", slash[1]) || text_starts_with(program, "kworker/")))
        *slash = 0;
}

struct known_thread threads_find(struct threads_of_epoch *known, struct store_writer *store, struct this_boot *boot,
                                 const struct task_identity *task)
{
    uint32_t fresh = (uint32_t)known->threads.count + 1;
    uint32_t place = id_map_intern(&known->thread_of_task, hash_bytes(task, sizeof(*task), 0), fresh);
    if (place != fresh)
        return known->threads.at[place - 1];

    struct known_thread thread = {0};
    name_program(task, thread.program);
    uint32_t cgroup = id_map_get(&known->cgroup_of_id, task->cgroup);
    struct cgroup_labels labels = cgroup ? known->cgroups.at[cgroup - 1] : (struct cgroup_labels){"", "", ""};
    uint32_t process =
        store_add_process(store, &(struct process){boot->host, boot->id, task->pid, (int64_t)task->started, task->exec,
                                                   lifetimes_add(&boot->lifetimes, task)});
    scoped(memory) char *uid = xasprintf("%u", task->uid);
    struct label all[] = {{"uid", uid},
                          {"user", user_name(boot, task->uid)},
                          {"cgroup", labels.path},
                          {"unit", labels.unit},
                          {"container", labels.container}};
    scoped(vector) struct buffer set = {0};
    thread.id = store_add_thread(store, &(struct thread){process, task->tid, task->name, thread.program,
                                                         label_set_make(all, COUNT_OF(all), &set)});
    vector_push(&known->threads, thread);
    return thread;
}

void threads_forget_ids(struct threads_of_epoch *known)
{
    id_map_free(&known->thread_of_task);
    vector_free(&known->threads);
}

void threads_free(struct threads_of_epoch *known)
{
    threads_forget_ids(known);
    id_map_free(&known->cgroup_of_id);
    vector_free(&known->cgroups);
    string_pool_free(&known->strings);
}
