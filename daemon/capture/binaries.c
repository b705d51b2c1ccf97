#include "daemon/capture/binaries.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/budget.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/id_map.h"
#include "common/text.h"
#include "daemon/capture/records.h"
#include "daemon/capture/sampler_runtimes.h"
#include "daemon/capture/sampler_tables.h"
#include "daemon/capture/stuck_filesystems.h"
#include "daemon/capture/vdso.h"
#include "daemon/helpers/calls/footprint.h"

#define TABLE_IDLE_MAX (10 * MINUTE)
#define FAILURE_MEMORY (4 * SECOND)
/*
 * How long a file is remembered after its table is unloaded. That must be longer than an epoch, in which a file is
 * announced only once, and longer than any sample takes to arrive.
 */
#define UNLOADED_MEMORY (30 * SECOND)

enum {
    OPEN_ATTEMPTS = 3,
    PAUSE_DOUBLINGS_MAX = 8,
    OPEN_FILES_MAX = 256,
    CHUNK_MEMORY = 4096, /* with the kernel's header */
    TABLE_IDS = 1 << FRAME_OWNER_BITS
};

struct binary {
    struct sighting sighting;
    char *path;
    struct opened_file file;
    struct file_facts facts; /* the table's id is 0 until a sample needs it */
    u32 former_id;           /* its previous table's id, which samples that are under way may still carry */
    u32 chunk_count;
    bool is_listed;     /* the BPF program knows its table */
    bool is_read_ahead; /* and the BPF program has yet to meet it, so its key is made up */
    unsigned failures;
    unsigned bad_tables; /* how many in a row; each doubles the pause before the next try */
    int64_t loaded, last_used, last_heard;
};

struct binaries {
    struct sampler *sampler;
    struct helper opener, worker;
    const struct disk_cache *cache;
    VECTOR(struct binary) all;
    struct id_map place_of_key, place_of_table;
    u32 last_id, chunk_count, listed_count, open_count;
    struct stuck_filesystems stuck;
};

int64_t file_hold_time(bool is_permanent)
{
    return is_permanent ? 2 * MINUTE : 4 * SECOND;
}

void binary_loan_cleanup(struct binary_loan *loan)
{
    free(loan->path);
    fd_cleanup(&loan->file.fd);
}

static struct binary *find(const struct binaries *binaries, const struct id_map *places, u64 key)
{
    uint32_t place = id_map_get(places, key);
    return place ? &binaries->all.at[place - 1] : NULL;
}

static struct binary *add(struct binaries *binaries, u64 key, char *path)
{
    vector_push(&binaries->all, {.sighting.range.key = key, .path = path, .file.fd = -1});
    id_map_set(&binaries->place_of_key, key, (uint32_t)binaries->all.count);
    return vector_last(&binaries->all);
}

struct binaries *binaries_new(struct sampler *sampler, const struct disk_cache *cache)
{
    struct binaries *binaries = xcalloc(1, sizeof(*binaries));
    *binaries = (struct binaries){sampler, OPENER, WORKER, cache, .last_id = TABLE_OF_JIT};
    add(binaries, KEY_VDSO, xstrdup("[vdso]"));
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    helper_stop(&binaries->opener);
    helper_stop(&binaries->worker);
    vector_each (binary, &binaries->all) {
        free(binary->path);
        fd_cleanup(&binary->file.fd);
    }
    vector_free(&binaries->all);
    vector_free(&binaries->stuck);
    id_map_free(&binaries->place_of_key);
    id_map_free(&binaries->place_of_table);
    free(binaries);
}

static void complain(const struct binary *binary, struct error *error)
{
    error_report(error_wrap(error, "stacks will stop in %s", binary->path));
}

static void list(struct binaries *binaries, struct binary *binary)
{
    struct file_entry entry = {binary->facts.table, binary->facts.content_hash && binary->file.fd < 0};
    complain(binary, sampler_set_file(binaries->sampler, binary->sighting.range.key, &entry));
    binaries->listed_count += !binary->is_listed;
    binary->is_listed = true;
}

static void close_file(struct binaries *binaries, struct binary *binary)
{
    if (binary->file.fd < 0)
        return;
    fd_cleanup(&binary->file.fd);
    budget_charge(-(ptrdiff_t)binary->file.copied);
    binaries->open_count--;
    if (binary->is_listed)
        list(binaries, binary);
}

static void unload(struct binaries *binaries, struct binary *binary)
{
    sampler_remove_file(binaries->sampler, binary->sighting.range.key);
    sampler_unload_table(binaries->sampler, binary->facts.table.id, binary->chunk_count);
    if (binary->facts.table.is_interpreter || binary->facts.table.has_context)
        sampler_remove_runtime(binaries->sampler, binary->facts.table.id);
    binaries->chunk_count -= binary->chunk_count;
    budget_charge(-(ptrdiff_t)binary->chunk_count * CHUNK_MEMORY);
    binaries->listed_count--;
    binary->is_listed = false;
    binary->chunk_count = binary->failures = 0;
    binary->last_heard = clock_now(CLOCK_MONOTONIC);
    close_file(binaries, binary);
}

static struct binary *least_recently_used(const struct binaries *binaries, bool among_open)
{
    struct binary *oldest = NULL;
    vector_each (binary, &binaries->all)
        if ((among_open ? binary->file.fd >= 0 : binary->is_listed) &&
            (!oldest || binary->last_used < oldest->last_used))
            oldest = binary;
    return oldest;
}

static void open_file(struct binaries *binaries, struct binary *binary)
{
    int64_t now = binary->last_used = clock_now(CLOCK_MONOTONIC);
    u64 filesystem = binary->sighting.version.filesystem;
    if (binary->file.fd >= 0 || filesystem_is_avoided(&binaries->stuck, filesystem, now))
        return;
    if (binaries->open_count >= OPEN_FILES_MAX)
        close_file(binaries, least_recently_used(binaries, true));
    struct error *error = binary->sighting.range.key == KEY_VDSO
                              ? vdso_open(&binary->file)
                              : opener_open_mapped(&binaries->opener, &binary->sighting, binary->path, &binary->file);
    filesystem_note_answer(&binaries->stuck, filesystem, !error || error->code != ETIMEDOUT, binary->path);
    complain(binary, error);
    budget_charge((ptrdiff_t)binary->file.copied);
    binaries->open_count += binary->file.fd >= 0;
    if (binary->file.fd >= 0 && binary->is_listed)
        list(binaries, binary);
}

static void give_new_id(struct binaries *binaries, struct binary *binary)
{
    id_map_remove(&binaries->place_of_table, binary->former_id);
    binary->former_id = binary->facts.table.id;
    do
        binaries->last_id = (binaries->last_id + 1) % TABLE_IDS;
    while (binaries->last_id <= TABLE_OF_JIT || id_map_get(&binaries->place_of_table, binaries->last_id));
    binary->facts.table = (struct table){.id = binaries->last_id};
    id_map_set(&binaries->place_of_table, binaries->last_id, (uint32_t)(binary - binaries->all.at) + 1);
}

static size_t chunks_max(void)
{
    return MIN(budget_share(SHARE_TABLES) / CHUNK_MEMORY, CHUNKS_MAX);
}

static void make_room(struct binaries *binaries, u32 chunk_count)
{
    while (binaries->listed_count &&
           (binaries->listed_count >= FILES_MAX || binaries->chunk_count + chunk_count > chunks_max()))
        unload(binaries, least_recently_used(binaries, false));
}

/* Runtimes map their generated code from files that have no name, to see it twice with different rights. */
static bool is_memory_file(const char *path)
{
    return text_starts_with(path, "/memfd:") || text_starts_with(path, "/SYSV") || !strcmp(path, "/dev/zero") ||
           !strcmp(path, "/anon_hugepage");
}

/*
 * The worker keeps nothing between files, so it can borrow half of the free memory. The other half is for the table
 * that it sends back. A running worker keeps the limit that it started with, unless that is far off.
 */
static void lend_free_memory(struct helper *worker)
{
    size_t allowed = budget_share(SHARE_TABLE_WORKER) + footprint_room() / 2;
    if (worker->memory_max <= allowed && worker->memory_max > allowed / 2)
        return;
    helper_stop(worker);
    worker->memory_max = allowed - allowed / 8;
}

/* Each container's overlay is another filesystem, and may change the high bits of an inode number, so those are left
 * out. */
static struct cache_shelf shelf_of(const struct binaries *binaries, const struct binary *binary)
{
    const struct file_version *version = &binary->sighting.version;
    const u64 identity[] = {(u32)version->inode, version->size, (u64)version->modified, binary->file.owner};
    return (struct cache_shelf){binaries->cache, hash_bytes(identity, sizeof(identity), 0)};
}

/* A table that is too much for the worker should not cost the file its names as well. */
static struct error *inspect(struct binaries *binaries, const struct binary *binary, struct inspection *out)
{
    lend_free_memory(&binaries->worker);
    scoped(error) struct error *error = worker_inspect(&binaries->worker, binary->file.fd, out);
    if (!error || error->code == ETIMEDOUT)
        return take(&error);
    out->skips_table = true;
    return worker_inspect(&binaries->worker, binary->file.fd, out);
}

static struct error *load_table(struct binaries *binaries, struct binary *binary)
{
    struct cache_shelf shelf = shelf_of(binaries, binary);
    struct inspection inspection = {.cache = cache_shelf_files(&shelf), .reply = EMPTY_MESSAGE};
    struct error *error = inspect(binaries, binary, &inspection);
    scoped(message) struct message reply = inspection.reply;
    TRY(error);
    u32 id = binary->facts.table.id, chunk_count = (u32)(reader_left(&inspection.chunks) / sizeof(struct chunk));
    if (inspection.skips_table || chunk_count > chunks_max()) {
        error = error_new("its unwind table is too large; raise max-memory");
    } else {
        make_room(binaries, chunk_count);
        error = sampler_load_table(binaries->sampler, id, inspection.chunks);
    }
    if (inspection.facts.has_unknown_go_table && !binary->facts.has_unknown_go_table)
        log_line("%s is from a version of Go whose table fprof does not know, so it will lack frames", binary->path);
    if (inspection.facts.is_unknown_interpreter && !binary->facts.is_unknown_interpreter)
        log_line("%s is an interpreter whose version or layout fprof does not know, so it will have only native frames",
                 binary->path);
    binary->facts = inspection.facts;
    bool is_jit = !binary->facts.content_hash && (is_memory_file(binary->path) || binary->facts.is_ready_to_run);
    binary->facts.table.id = is_jit ? TABLE_OF_JIT : id;
    if (binary->facts.table.id != id)
        id_map_remove(&binaries->place_of_table, id);
    binary->facts.runtime.table = id;
    binary->facts.table.has_builtins = binary->facts.runtime.has_builtins;
    const struct runtime *runtime = &binary->facts.runtime;
    bool is_set =
        (runtime->is_interpreter || runtime->context.source) && sampler_set_runtime(binaries->sampler, id, runtime);
    binary->facts.table.is_interpreter = is_set && runtime->is_interpreter;
    binary->facts.table.has_context = is_set && runtime->context.source;
    binary->chunk_count = error ? 0 : chunk_count;
    binaries->chunk_count += binary->chunk_count;
    budget_charge((ptrdiff_t)binary->chunk_count * CHUNK_MEMORY);
    return error;
}

/*
 * A file that cannot be opened gets an empty table. The BPF program is told of that table only after a few samples have
 * failed to open the file.
 */
static void load(struct binaries *binaries, struct binary *binary)
{
    /* Shared anonymous memory. Its mappings change as code is written, so it may never be found as it was sampled. */
    if (!strcmp(binary->path, "/dev/zero")) {
        binary->facts.table.id = TABLE_OF_JIT;
        binary->last_used = clock_now(CLOCK_MONOTONIC);
        make_room(binaries, 0);
        list(binaries, binary);
        return;
    }
    open_file(binaries, binary);
    if (binary->file.fd >= 0 || !binary->failures)
        give_new_id(binaries, binary);
    binary->loaded = binary->last_used;
    if (binary->file.fd < 0 && ++binary->failures < OPEN_ATTEMPTS)
        return;
    if (binary->file.fd >= 0) {
        struct error *error = load_table(binaries, binary);
        binary->failures = error ? OPEN_ATTEMPTS : 0;
        binary->bad_tables = error ? MIN(binary->bad_tables + 1, PAUSE_DOUBLINGS_MAX) : 0;
        if (binary->bad_tables > 1)
            error_free(error);
        else
            complain(binary, error);
    }
    make_room(binaries, 0);
    list(binaries, binary);
}

/* The BPF program's key for a file cannot be worked out here. */
static u64 make_up_key(const char *path, const struct file_version *version)
{
    return hash_string(path, hash_bytes(version, sizeof(*version), 0));
}

void binaries_read_ahead(struct binaries *binaries, const char *path)
{
    scoped(memory) char *real_path = realpath(path, NULL);
    struct stat file;
    if (!real_path || stat(real_path, &file))
        return;
    struct file_version version = {file.st_dev, file.st_ino, (u64)file.st_size, timespec_to_ns(file.st_mtim)};
    u64 key = make_up_key(real_path, &version);
    if (find(binaries, &binaries->place_of_key, key))
        return;
    struct binary *binary = add(binaries, key, take(&real_path));
    binary->sighting.version = version;
    binary->is_read_ahead = true;
    load(binaries, binary);
}

/* Gives the record's key to its file, if that was read ahead. An overlay may change the high bits of an inode number.
 */
static struct binary *claim_read_ahead(struct binaries *binaries, const struct file_record *record)
{
    vector_each (binary, &binaries->all) {
        const struct file_version *known = &binary->sighting.version;
        if (!binary->is_read_ahead || !binary->is_listed || (u32)known->inode != (u32)record->version.inode ||
            known->size != record->version.size || known->modified != record->version.modified)
            continue;
        sampler_remove_file(binaries->sampler, binary->sighting.range.key);
        id_map_remove(&binaries->place_of_key, binary->sighting.range.key);
        binary->sighting.range.key = record->range.key;
        binary->is_read_ahead = false;
        id_map_set(&binaries->place_of_key, record->range.key, (uint32_t)(binary - binaries->all.at) + 1);
        list(binaries, binary);
        return binary;
    }
    return NULL;
}

void binaries_hear_of(struct binaries *binaries, const struct file_record *record)
{
    struct binary *binary = find(binaries, &binaries->place_of_key, record->range.key);
    if (!binary)
        binary = claim_read_ahead(binaries, record);
    if (!binary)
        binary = add(binaries, record->range.key, record_path(&record->record, sizeof(*record)));
    binary->sighting = (struct sighting){record->range, record->version, record->users};
    binary->last_heard = clock_now(CLOCK_MONOTONIC);
    /* The stored module keeps the first path, but the file may be reachable only by this one. */
    if (record->is_in_use && binary->file.fd < 0) {
        char *first_path = binary->path;
        scoped(memory) char *path = binary->path = record_path(&record->record, sizeof(*record));
        open_file(binaries, binary);
        binary->path = first_path;
    }
}

bool binaries_find_mapping(struct binaries *binaries, const struct task_identity *task, u64 address,
                           struct code_range *out)
{
    struct sighting sighting = {.range.start = address, .users = {task->tid, task->pid, 0}};
    scoped(memory) char *path = opener_find_mapping(&binaries->opener, &sighting);
    if (!path)
        return false;
    const struct file_version *version = &sighting.version;
    *out = sighting.range;
    vector_each (binary, &binaries->all) {
        const struct file_version *known = &binary->sighting.version;
        out->key = binary->sighting.range.key;
        if (known->inode == version->inode && known->size == version->size && known->modified == version->modified &&
            !strcmp(binary->path, path))
            return true;
    }
    /* If the BPF program meets the file later, that is loaded a second time. */
    out->key = sighting.range.key = make_up_key(path, version);
    struct binary *binary = add(binaries, out->key, take(&path));
    binary->sighting = sighting;
    binary->last_heard = clock_now(CLOCK_MONOTONIC);
    return true;
}

bool binaries_table(struct binaries *binaries, const struct code_range *range, const struct task_identity *task,
                    struct table *out)
{
    if (range->key == KEY_JIT) {
        *out = (struct table){.id = TABLE_OF_JIT};
        return true;
    }
    struct binary *binary = find(binaries, &binaries->place_of_key, range->key);
    if (!binary)
        return false;
    if (!binary->is_listed) {
        binary->sighting.range = *range;
        binary->sighting.users.tid = task->tid;
        binary->sighting.users.pid = task->pid;
        load(binaries, binary);
    }
    *out = binary->facts.table;
    return true;
}

bool binaries_runtime(struct binaries *binaries, const struct code_range *range, const struct task_identity *task,
                      struct runtime *out)
{
    if (range->key == KEY_JIT || !binaries_table(binaries, range, task, &(struct table){0}))
        return false;
    *out = find(binaries, &binaries->place_of_key, range->key)->facts.runtime;
    return true;
}

bool binaries_has_generator(const struct binaries *binaries, u64 key)
{
    const struct binary *binary = find(binaries, &binaries->place_of_key, key);
    return binary && binary->facts.runtime.is_generator;
}

bool binaries_has_v8(const struct binaries *binaries, u64 key)
{
    const struct binary *binary = find(binaries, &binaries->place_of_key, key);
    return binary && binary->facts.has_v8;
}

const struct runtime *binaries_context(const struct binaries *binaries, u64 key)
{
    const struct binary *binary = find(binaries, &binaries->place_of_key, key);
    return binary && binary->facts.table.has_context ? &binary->facts.runtime : NULL;
}

struct helper *binaries_worker(struct binaries *binaries)
{
    lend_free_memory(&binaries->worker);
    return &binaries->worker;
}

const char *binaries_path(const struct binaries *binaries, u64 key)
{
    const struct binary *binary = find(binaries, &binaries->place_of_key, key);
    return binary ? binary->path : "";
}

bool binaries_lend(struct binaries *binaries, u32 table, const struct task_identity *task, struct binary_loan *out)
{
    struct binary *binary = find(binaries, &binaries->place_of_table, table);
    if (!binary)
        return false;
    binary->sighting.users.pid = task->pid;
    binary->last_used = clock_now(CLOCK_MONOTONIC);
    if (binary->facts.content_hash)
        open_file(binaries, binary);
    *out = (struct binary_loan){table,         xstrdup(binary->path),  binary->file,
                                binary->facts, binary->sighting.users, shelf_of(binaries, binary)};
    out->file.fd = binary->file.fd < 0 ? -1 : fcntl(binary->file.fd, F_DUPFD_CLOEXEC, 0);
    return true;
}

/* Closes or unloads an idle file. False if it can be forgotten altogether. */
static bool sweep(struct binaries *binaries, struct binary *binary, int64_t now)
{
    if (now - binary->last_used > file_hold_time(binary->file.is_permanent) ||
        (binary->file.copied && binary->file.fd >= 0 && footprint_is_near_cap()))
        close_file(binaries, binary);
    bool deserves_retry = binary->failures >= OPEN_ATTEMPTS && now - binary->loaded > FAILURE_MEMORY
                                                                                          << binary->bad_tables;
    if (binary->is_listed && (now - binary->last_used > TABLE_IDLE_MAX || deserves_retry))
        unload(binaries, binary);
    if (binary->is_listed || binary->sighting.range.key == KEY_VDSO || now - binary->last_heard < UNLOADED_MEMORY)
        return true;
    close_file(binaries, binary);
    free(binary->path);
    return false;
}

void binaries_sweep(struct binaries *binaries)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    id_map_clear(&binaries->place_of_key);
    id_map_clear(&binaries->place_of_table);
    uint32_t kept = 0;
    vector_each (binary, &binaries->all) {
        if (!sweep(binaries, binary, now))
            continue;
        binaries->all.at[kept++] = *binary;
        id_map_set(&binaries->place_of_key, binary->sighting.range.key, kept);
        if (binary->facts.table.id > TABLE_OF_JIT)
            id_map_set(&binaries->place_of_table, binary->facts.table.id, kept);
        if (binary->former_id > TABLE_OF_JIT)
            id_map_set(&binaries->place_of_table, binary->former_id, kept);
    }
    binaries->all.count = kept;
    helper_stop_if_idle(&binaries->opener);
    helper_stop_if_idle(&binaries->worker);
}
