#include "daemon/events/deploys.h"

#include <sys/param.h>

#include "common/hash.h"
#include "common/text.h"
#include "daemon/helpers/calls/fingerprint.h"

/* A program that a daemon starts, as supervisord and cron do, must have run for this long to count as a service. */
#define SHORTEST_SUPERVISED_SERVICE (10 * MINUTE)
/* The programs of one service that start within this time are one deploy. */
#define ONE_DEPLOY (10 * SECOND)
/* Two runs of fprofd agree on the time of a process's start to this much. */
#define SAME_START (100 * MILLISECOND)

/* The hash is 0 if the file has changed since the process began, as it may then be running what was there before. */
static struct fingerprint fingerprint(struct deploys *deploys, const struct service_process *process, const char *path)
{
    struct fingerprint file = {0};
    if ((process->has_gone && *path != '/') ||
        filesystem_is_avoided(&deploys->stuck, process->owner, clock_now(CLOCK_MONOTONIC)))
        return file;
    scoped(error) struct error *error =
        opener_fingerprint(&deploys->opener, process->has_gone ? 0 : process->pid, process->user, path, &file);
    filesystem_note_answer(&deploys->stuck, process->owner, !error || error->code != ETIMEDOUT, "a service's file");
    if (*path && file.changed > process->started)
        file.hash = 0;
    return file;
}

/* A process, and what has been found of it. */
struct arrival {
    const struct service_process *process;
    struct stored_release row;
    struct contents contents;
    struct fingerprint executable;
    const char *image;
    bool has_moved; /* Some sources of the release that it was last compared with lie in another folder now. */
};

static void arrival_cleanup(struct arrival *arrival)
{
    contents_cleanup(&arrival->contents);
}

/* A name without its version or commit: `api-1.2`, `api2` and `api-3f2a1cd` are one family. */
static uint64_t family_of(const char *name)
{
    uint64_t hash = 0;
    for (const char *word = name; *word; word += strspn(word, "-_.")) {
        size_t length = strcspn(word, "-_."), before_digit = strcspn(word, "-_.0123456789");
        if (word == name || before_digit == length)
            hash = hash_bytes(word, before_digit, hash);
        word += length;
    }
    return hash;
}

static void identify(struct deploys *deploys, const struct service_process *process, struct arrival *out)
{
    out->process = process;
    out->executable = fingerprint(deploys, process, process->has_gone ? process->executable : "");
    out->image = label_set_find((struct label_set){(const char *)process->labels.at, process->labels.count}, "image");
    out->contents.executable = out->executable.hash;
    struct fingerprint script = {0}, directory = {0};
    if (*process->script) {
        script = fingerprint(deploys, process, process->script);
        directory = fingerprint(deploys, process, ".");
    }
    out->contents.script = script.hash;
    out->contents.roots[SCRIPT_FOLDER] = xstrdup(script.folder);
    out->contents.roots[WORKING_DIRECTORY] = xstrdup(directory.folder);
    out->contents.image = *out->image ? hash_string(out->image, 0) : 0;
    const char *name = *process->script ? process->script : out->executable.name;
    out->row = (struct stored_release){{process->started, process->started},
                                       hash_string(name, hash_step(process->owner, (uint64_t)process->started)),
                                       process->owner,
                                       hash_string(name, 0),
                                       family_of(basename(name)),
                                       process->started,
                                       .is_running = true};
}

static bool differ(uint64_t one, uint64_t other)
{
    return one && other && one != other;
}

static char *new_version(const char *what, const char *name, uint64_t hash)
{
    return xasprintf("new %s of %.64s (%08x)", what, name, (unsigned)hash);
}

/* The file that the arrival would load in place of that one. The caller frees its path. */
static struct source_file find_source(struct deploys *deploys, struct arrival *arrival, const struct contents *before,
                                      const char *path)
{
    for (size_t i = 0; i < SOURCE_ROOT_COUNT; i++) {
        const char *old = before->roots[i], *new = arrival->contents.roots[i];
        if (!*old || !*new || !strcmp(old, new) || !text_starts_with(path, old) || path[strlen(old)] != '/')
            continue;
        scoped(memory) char *moved = xasprintf("%s%s", new, path + strlen(old));
        uint64_t hash = fingerprint(deploys, arrival->process, moved).hash;
        if (hash) {
            arrival->has_moved = true;
            return (struct source_file){take(&moved), hash};
        }
    }
    return (struct source_file){xstrdup(path), fingerprint(deploys, arrival->process, path).hash};
}

/* Says what is new, or returns NULL. Gives the arrival the release's source files, as they are now. */
static char *compare(struct deploys *deploys, struct arrival *arrival, const struct release *release)
{
    const struct contents *before = &release->contents;
    struct contents *now = &arrival->contents;
    contents_drop_sources(now);
    arrival->has_moved = false;
    char *changed_source = NULL;
    vector_each (source, &before->sources) {
        struct source_file found = find_source(deploys, arrival, before, source->path);
        if (!changed_source && differ(found.hash, source->hash))
            changed_source = new_version("version", basename(source->path), found.hash);
        if (found.hash)
            vector_push(&now->sources, found);
        else
            free(found.path);
    }
    scoped(memory) char *otherwise = changed_source;
    const char *script = arrival->process->script;
    if (differ(before->image, now->image))
        return xasprintf("new image %s", arrival->image);
    if (differ(before->script, now->script) || (*script && release->row.name != arrival->row.name))
        return new_version("version", basename(script), now->script);
    if (differ(before->executable, now->executable))
        return new_version("build", arrival->executable.name, now->executable);
    return take(&otherwise);
}

/* If it was running when fprofd stopped, nobody knows of a pause. */
static int64_t pause_before(const struct release *release, int64_t start)
{
    return release->row.is_running ? 0 : MAX(start - release->row.window.until, 0);
}

static int64_t life_before(const struct release *release, int64_t start)
{
    return MIN(release->row.window.until, start) - release->row.window.since - pause_before(release, start);
}

static struct release *go_on_with(struct releases *releases, struct release *release, struct arrival *arrival)
{
    int64_t start = arrival->process->started;
    if (!release->processes) {
        release->row.window = (struct window){start - MAX(life_before(release, start), 0), start};
        release->row.started = start;
    }
    struct contents *kept = &release->contents;
    kept->executable = kept->executable ? kept->executable : arrival->contents.executable;
    kept->script = kept->script ? kept->script : arrival->contents.script;
    kept->image = kept->image ? kept->image : arrival->contents.image;
    /* With no sources yet, only the roots matter: those to come will lie below the new ones. */
    if (arrival->has_moved || (!kept->sources.count && !arrival->process->has_gone))
        releases_swap_sources(releases, release, &arrival->contents);
    release->row.is_running = release->has_changed = true;
    return release;
}

/* Under another name, it takes the place only of what has ended. */
static bool may_succeed(const struct arrival *arrival, const struct release *release, bool by_name)
{
    return release->row.owner == arrival->row.owner && (!release->is_replaced || (by_name && release->processes)) &&
           (by_name ? release->row.name == arrival->row.name
                    : release->row.family == arrival->row.family && !release->processes);
}

static bool is_part_of_last_deploy(const struct releases *releases, const struct release *before, int64_t start)
{
    vector_each (other, &releases->all)
        if ((*other)->row.owner == before->row.owner && *other != before &&
            llabs((*other)->deployed - start) < ONE_DEPLOY && before->row.started < (*other)->deployed)
            return true;
    return false;
}

static struct release *replace(struct deploys *deploys, struct release *before, struct arrival *arrival,
                               const char *change, struct event_queue *queue)
{
    const struct service_process *process = arrival->process;
    /* In a rolling update, the old goes on starting processes after the new has begun. */
    if (before->processes && before->row.started >= process->started)
        return NULL;
    int64_t life = life_before(before, process->started);
    bool is_deploy = life >= (process->is_founder ? SHORTEST_SERVICE : SHORTEST_SUPERVISED_SERVICE);
    if (is_deploy && !is_part_of_last_deploy(&deploys->releases, before, process->started))
        event_queue_add(queue, (struct event){{process->started, 0},
                                              EVENT_DEPLOY,
                                              change,
                                              .pid = process->pid,
                                              .program = process->program,
                                              .labels = {(const char *)process->labels.at, process->labels.count},
                                              .stack = ""});
    before->is_replaced = true;
    arrival->row.window.since -= MAX(life, 0);
    struct release *release = releases_add(&deploys->releases, arrival->row, &arrival->contents);
    if (release && is_deploy)
        release->deployed = process->started;
    return release;
}

/* Its files may have been changed under it, and its arguments written over. */
static struct release *find_same_process(const struct releases *releases, const struct arrival *arrival)
{
    struct release *found = NULL;
    vector_each (other, &releases->all) {
        struct release *release = *other;
        if (release->row.owner == arrival->row.owner && release->row.is_running && !release->processes &&
            !release->is_replaced && llabs(release->row.started - arrival->row.started) < SAME_START &&
            release->contents.executable == arrival->contents.executable &&
            (!found || release->row.name == arrival->row.name))
            found = release;
    }
    return found;
}

static struct release *find_release(struct deploys *deploys, struct arrival *arrival, struct event_queue *queue)
{
    struct release *before = arrival->process->was_running ? find_same_process(&deploys->releases, arrival) : NULL;
    if (before)
        return go_on_with(&deploys->releases, before, arrival);
    scoped(memory) char *change = NULL;
    for (int by_name = 1; by_name >= 0 && !before; by_name--) {
        vector_each (release, &deploys->releases.all) {
            if (!may_succeed(arrival, *release, by_name))
                continue;
            scoped(memory) char *difference = compare(deploys, arrival, *release);
            if (!difference)
                return go_on_with(&deploys->releases, *release, arrival);
            if (!(*release)->is_replaced && (!before || (*release)->row.window.until > before->row.window.until)) {
                before = *release;
                free(change);
                change = take(&difference);
            }
        }
    }
    return before ? replace(deploys, before, arrival, change, queue)
                  : releases_add(&deploys->releases, arrival->row, &arrival->contents);
}

bool deploys_examine(struct deploys *deploys, const struct service_process *process, struct event_queue *queue,
                     struct release **out)
{
    scoped(arrival) struct arrival arrival = {0};
    identify(deploys, process, &arrival);
    *out = *arrival.executable.name ? find_release(deploys, &arrival, queue) : NULL;
    return *arrival.executable.name;
}

void deploys_add_source(struct deploys *deploys, struct release *release, const struct service_process *process,
                        const char *path)
{
    uint64_t hash =
        release_has_room_for(&deploys->releases, release, path) ? fingerprint(deploys, process, path).hash : 0;
    if (hash)
        releases_add_source(&deploys->releases, release, path, hash);
}

bool deploys_await(const struct deploys *deploys, uint64_t owner)
{
    bool was_service = false;
    vector_each (release, &deploys->releases.all) {
        if ((*release)->row.owner == owner && (*release)->processes)
            return false;
        was_service |= (*release)->row.owner == owner && !(*release)->is_replaced;
    }
    return was_service;
}

void deploys_cleanup(struct deploys *deploys)
{
    releases_cleanup(&deploys->releases);
    helper_stop(&deploys->opener);
    vector_free(&deploys->stuck);
}
