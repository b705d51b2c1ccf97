#include "daemon/events/services.h"

#include <sys/param.h>

#include "common/hash.h"
#include "common/text.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/records.h"
#include "daemon/labels/command_line.h"

/* What a cgroup's first process starts within this time began with it. */
#define FOUNDING_TIME (5 * SECOND)
/* Any other process is examined only at this age, which spares nearly all of them. */
#define WORTH_A_LOOK MINUTE

enum {
    FOLLOWED_MAX = 8192,
    LOOKS_PER_BATCH = 128,
    FAILED_LOOKS_MAX = 3,
    SEEN_CODE_MAX = 1 << 14,
};

struct followed_process {
    struct process_id id; /* It changes if the process leaves a fork to go on, as a daemon does. */
    struct service_process facts;
    int64_t ended; /* since 1970; 0 unless its exit has come */
    bool is_examined;
    uint8_t failed_looks;
    struct release *release; /* or NULL */
};

static struct followed_process *find(const struct services *services, u64 process)
{
    uint32_t place = id_map_get(&services->place_of_process, process);
    return place ? &services->followed.at[place - 1] : NULL;
}

static const struct known_process *first_in_cgroup(const struct known_process *process)
{
    while (process->parent && process->parent->cgroup == process->cgroup)
        process = process->parent;
    return process;
}

/* A fork of that process, or of its forks, that still runs its program. NULL if there is none. */
static const struct known_process *find_heir(const struct process_table *table, struct process_id id)
{
    vector_each (process, &table->all) {
        const struct known_process *at = (*process)->ended_in || (*process)->has_execed ? NULL : *process;
        while (at && key_of_process(at->id) != key_of_process(id))
            at = at->has_execed ? NULL : at->parent;
        if (at)
            return *process;
    }
    return NULL;
}

static bool is_service(struct label_set labels)
{
    return *label_set_find(labels, "container") || text_ends_with(label_set_find(labels, "unit"), ".service");
}

static void consider(struct services *services, const struct process_record *record, int64_t boot_time,
                     const struct threads_of_epoch *known)
{
    const struct known_process *process = process_table_find(&services->boot->processes, process_of(&record->task));
    if (!process || process->is_prelude || services->followed.count >= FOLLOWED_MAX)
        return;
    const struct known_process *first = first_in_cgroup(process);
    /* A first process matters even if it has ended: it may have left a daemon, or be a new build that cannot start. */
    bool is_first = first->id.pid == process->id.pid,
         is_founder = process->id.started - first->id.started < FOUNDING_TIME;
    bool has_forks = process->references > 1;
    if ((!is_first && (!process->has_execed || (process->ended_in && !(is_founder && has_forks)))) ||
        find(services, key_of_process(process->id)))
        return;
    struct label_set labels = threads_labels(known, services->boot, &record->task);
    if (!is_service(labels))
        return;
    bool was_running = record->event == PROCESS_LISTED;
    struct service_process facts = {record->task.pid,
                                    record->task.uid,
                                    boot_time + (int64_t)(was_running ? record->task.started : record->time),
                                    hash_string(services->boot->host, owner_key(labels)),
                                    .is_founder = is_founder,
                                    .was_running = was_running};
    memcpy(facts.program, record->task.program, sizeof(facts.program));
    buffer_append(&facts.labels, labels.bytes, labels.size);
    struct command_line command = command_line_of(record);
    facts.executable = xstrdup(command.executable);
    facts.script = xstrdup(command.script);
    vector_push(&services->followed, {process->id, facts, .is_examined = false});
    id_map_set(&services->place_of_process, key_of_process(process->id), (uint32_t)services->followed.count);
}

static void add_record(struct services *services, const struct process_record *record, int64_t boot_time,
                       const struct threads_of_epoch *known)
{
    if (record->event == PROCESS_EXECED || record->event == PROCESS_LISTED)
        consider(services, record, boot_time, known);
    struct followed_process *followed =
        record->event == PROCESS_EXITED ? find(services, process_key(&record->task)) : NULL;
    if (followed)
        followed->ended = boot_time + (int64_t)record->time;
}

/* False once it has ended, and left no heir. */
static bool still_runs(const struct services *services, struct followed_process *followed)
{
    const struct known_process *process = process_table_find(&services->boot->processes, followed->id);
    if (process && !process->ended_in)
        return true;
    process = !process || process->references > 1 ? find_heir(&services->boot->processes, followed->id) : NULL;
    if (!process)
        return false;
    followed->id = process->id;
    followed->facts.pid = process->id.pid;
    followed->ended = 0;
    return true;
}

static void let_go(struct followed_process *followed, int64_t now)
{
    struct release *release = followed->release;
    if (release) {
        int64_t end = followed->ended ? followed->ended : now;
        release->row.window.until = MAX(release->row.window.until, end);
        release->row.is_running = --release->processes;
        release->has_changed = true;
    }
    free(followed->facts.executable);
    free(followed->facts.script);
    vector_free(&followed->facts.labels);
}

static bool is_due(const struct services *services, const struct followed_process *followed, int64_t now)
{
    const struct service_process *facts = &followed->facts;
    if (!facts->has_gone)
        return facts->is_founder || now - facts->started >= WORTH_A_LOOK;
    /* A container's files have gone with it. */
    struct label_set labels = {(const char *)facts->labels.at, facts->labels.count};
    return facts->is_founder && followed->ended && !*label_set_find(labels, "container") &&
           deploys_await(&services->deploys, facts->owner);
}

/* The old ones come first, so a service's old process is let go before its new one is examined. */
static void follow(struct services *services, int64_t now, struct event_queue *queue)
{
    uint32_t kept = 0, looks = 0;
    id_map_clear(&services->place_of_process);
    vector_each (followed, &services->followed) {
        followed->facts.has_gone = !still_runs(services, followed);
        if (!followed->is_examined && looks < LOOKS_PER_BATCH && is_due(services, followed, now)) {
            looks++;
            /* It may have exited since this batch, and left a fork that a later one tells of. */
            followed->is_examined = deploys_examine(&services->deploys, &followed->facts, queue, &followed->release) ||
                                    ++followed->failed_looks == FAILED_LOOKS_MAX;
            if (followed->release)
                followed->release->processes++;
        }
        if (followed->facts.has_gone) {
            let_go(followed, now);
            continue;
        }
        services->followed.at[kept++] = *followed;
        id_map_set(&services->place_of_process, key_of_process(followed->id), kept);
    }
    services->followed.count = kept;
}

/* A worker that was forked runs the code of its parent. */
static struct followed_process *find_with_forks(const struct services *services, u64 key)
{
    const struct process_table *table = &services->boot->processes;
    uint32_t place = id_map_get(&table->place_of_key, key);
    for (const struct known_process *at = place ? table->all.at[place - 1] : NULL; at; at = at->parent) {
        struct followed_process *followed = find(services, key_of_process(at->id));
        if (followed || at->has_execed)
            return followed;
    }
    return NULL;
}

static bool is_new(struct services *services, uint64_t key)
{
    if (id_map_get(&services->seen_code, key))
        return false;
    if (services->seen_code.count >= SEEN_CODE_MAX)
        id_map_clear(&services->seen_code);
    id_map_set(&services->seen_code, key, 1);
    return true;
}

/* True if it has asked for a file. */
static bool add_note(struct services *services, const struct code_record *note)
{
    const struct runtime_support *runtime = runtime_support(note->runtime);
    struct followed_process *followed = runtime ? find_with_forks(services, note->process) : NULL;
    if (!followed || !followed->release || frame_origin(note->frame) == FRAME_CHAIN ||
        !is_new(services, code_key(note->process, note->frame)))
        return false;
    struct code_parts code = code_parts_of(note);
    runtime_function_clear(&services->function);
    runtime->describe(&code, &services->function);
    const char *path = buffer_text(&services->function.file);
    path += text_starts_with(path, "file:///") ? strlen("file://") : 0;
    /* A JVM's code comes from its jar, and not from the sources that it names. */
    if (!strchr(path, '/') || text_ends_with(path, ".java") ||
        !is_new(services, hash_string(path, key_of_process(followed->id))))
        return false;
    deploys_add_source(&services->deploys, followed->release, &followed->facts, path);
    return true;
}

void services_add_batch(struct services *services, const struct buffer *records, int64_t boot_time,
                        const struct threads_of_epoch *known, struct event_queue *queue)
{
    for (const struct record *record = NULL; (record = record_after(records, record));)
        if (record->type == RECORD_PROCESS)
            add_record(services, (const struct process_record *)record, boot_time, known);
    follow(services, boot_time + kernel_clock_now(CLOCK_BOOTTIME), queue);
    uint32_t looks = 0;
    for (const struct record *record = NULL;
         services->followed.count && looks < LOOKS_PER_BATCH && (record = record_after(records, record));)
        looks += record->type == RECORD_CODE && add_note(services, (const struct code_record *)record);
}

void services_cleanup(struct services *services)
{
    vector_each (followed, &services->followed)
        let_go(followed, 0);
    vector_free(&services->followed);
    id_map_free(&services->place_of_process);
    id_map_free(&services->seen_code);
    runtime_function_cleanup(&services->function);
    deploys_cleanup(&services->deploys);
}
