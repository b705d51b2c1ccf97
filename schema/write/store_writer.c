#include "schema/write/writer_state.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "schema/format/access.h"
#include "schema/migrate/migrate.h"

/* A row of slight losses or of CPU time grows until it is this long. */
#define STRETCH_MAX (10 * MINUTE)

enum {
    REMEMBERED_MAX = 16384,
    IDLE_PLACES_MAX = 20000,
    LOCK_PATIENCE_MS = 15000 /* samples queue up meanwhile */
};

extern const char schema_sql[];

static struct error *lock_file(struct store_writer *store, const char *path, bool *is_new)
{
    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    struct stat file;
    if (store->lock < 0 || fstat(store->lock, &file))
        return error_errno("cannot open %s", path);
    if (!S_ISREG(file.st_mode))
        return error_new("%s is not a regular file; name another", path);
    /* On NFS and SMB, flock would cover the bytes that SQLite locks. */
    struct flock far_byte = {.l_type = F_WRLCK, .l_start = INT64_C(1) << 48, .l_len = 1};
    if (fcntl(store->lock, F_OFD_SETLK, &far_byte))
        return errno == EAGAIN ? error_new("another fprofd is writing to %s; stop it or name another file", path)
                               : error_errno("cannot lock %s", path);
    *is_new = !file.st_size;
    if (!*is_new)
        return database_check_header(store->lock, path);
    return fchmod(store->lock, access_is_for_group() ? 0640 : 0600) ? error_errno("cannot protect %s", path) : NULL;
}

/* One transaction, before WAL mode, so that the file is either empty or has our header. */
static void create_tables(struct database *db)
{
    scoped(memory) char *script = xasprintf(
        "BEGIN; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
        APPLICATION_ID, FORMAT_VERSION, schema_sql);
    sql_script(db, script);
}

struct error *store_writer_open(const char *path, struct store_writer **out)
{
    scoped(store_writer) struct store_writer *store = xcalloc(1, sizeof(*store));
    struct database *db = store->names.db = &store->db;
    store->places.source = &store->names;
    bool is_new = false;
    TRY(lock_file(store, path, &is_new));
    TRY(database_open(db, path, SQLITE_OPEN_READWRITE));
    /* Rolling back a creation that was cut short empties the file again. */
    if (is_new || !sql_run(db, "PRAGMA page_count", NULL))
        create_tables(db);
    TRY(database_check_format(db));
    store->is_ours = true;
    /* Going into WAL mode or out changes only the header. A journal, if a crash left it, would keep readers out. */
    if (!sql_run(db, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NULL))
        sql_script(db, "PRAGMA journal_mode = MEMORY");
    /* The service can write to no folder for temporary files. */
    sql_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                   "PRAGMA cache_size = -512; PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY");
    /* Reading makes the WAL's files, which a reader that may not write to the folder needs. */
    sql_script(db, "SELECT count(*) FROM boots");
    migrate_file(db);
    db->patience_ms = LOCK_PATIENCE_MS;
    TRY(database_failure(db));
    *out = take(&store);
    return NULL;
}

static void forget_places(struct store_writer *store)
{
    place_index_cleanup(&store->places);
    name_sums_cleanup(&store->sums);
    name_sums_cleanup(&store->own_sums);
    summary_packer_cleanup(&store->packer);
    store->names.has_renamed = false;
}

void store_trim_index(struct store_writer *store)
{
    if (store->names.has_renamed || store->places.location_count > 2 * store->names.location_count + IDLE_PLACES_MAX)
        forget_places(store);
}

void store_forget_ids(struct store_writer *store)
{
    name_writer_reset(&store->names);
    forget_places(store);
    id_map_free(&store->remembered);
    id_map_free(&store->used_threads);
    id_table_cleanup(&store->used_pages);
}

static void roll_back(struct store_writer *store)
{
    if (!sqlite3_get_autocommit(store->db.sqlite))
        sqlite3_exec(store->db.sqlite, "ROLLBACK", NULL, NULL, NULL);
    store_forget_ids(store);
}

void store_writer_close(struct store_writer *store)
{
    if (store->is_ours)
        roll_back(store);
    if (store->is_ours && !store->db.is_damaged) {
        /* A reader in mid-query prevents the switch. The WAL then stays, which serves readers as well. */
        sqlite3_busy_timeout(store->db.sqlite, 200);
        sqlite3_exec(store->db.sqlite, "PRAGMA wal_checkpoint; PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    }
    database_close(&store->db);
    fd_cleanup(&store->lock);
    free(store);
}

struct error *store_writer_check_header(struct store_writer *store)
{
    struct error *error = database_check_header(store->lock, store->db.path);
    store->db.is_damaged |= error && error->code == STORE_DAMAGED;
    return error;
}

bool store_writer_has_name(const struct store_writer *store)
{
    struct stat file;
    return fstat(store->lock, &file) || file.st_nlink;
}

struct database *store_transaction(struct store_writer *store)
{
    if (sqlite3_get_autocommit(store->db.sqlite))
        sql_run(&store->db, "BEGIN IMMEDIATE", NULL);
    return &store->db;
}

struct error *store_commit(struct store_writer *store)
{
    struct database *db = store_transaction(store);
    name_writer_flush(&store->names);
    sql_run(db, "COMMIT", NULL);
    if (db->failure)
        roll_back(store);
    return database_failure(db);
}

static uint32_t add_remembered(struct store_writer *store, const char *find, const char *insert,
                               const struct sql_value *values)
{
    uint64_t hash = (uintptr_t)find;
    for (const struct sql_value *value = values; value->type; value++)
        hash = value->bytes ? hash_string(value->bytes, hash) : hash_bytes(&value->number, sizeof(value->number), hash);
    uint32_t id = id_map_get(&store->remembered, hash);
    if (id)
        return id;
    if (store->remembered.count >= REMEMBERED_MAX)
        id_map_clear(&store->remembered);
    id = (uint32_t)sql_find_or_insert(store_transaction(store), find, insert, values);
    if (id)
        id_map_set(&store->remembered, hash, id);
    return id;
}

static uint32_t add_boot(struct store_writer *store, const char *host, const char *boot_id)
{
    return add_remembered(store, "SELECT id FROM boots WHERE host = ? AND boot_id = ?",
                          "INSERT INTO boots VALUES (NULL, ?, ?)", VALUES(TEXT(host), TEXT(boot_id)));
}

uint32_t store_add_module(struct store_writer *store, const struct module *module)
{
    return add_remembered(store,
                          "SELECT id FROM modules WHERE origin = ? AND name = ? AND path = ? AND build_id = ? AND "
                          "content_hash = ? AND layout = ?",
                          "INSERT INTO modules VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)",
                          VALUES(INT(module->origin), TEXT(module->name), TEXT(module->path), TEXT(module->build_id),
                                 INT(module->content_hash), TEXT(module->layout)));
}

uint32_t store_add_file(struct store_writer *store, const char *path)
{
    if (!*path)
        return 0;
    return add_remembered(store, "SELECT id FROM files WHERE path = ?", "INSERT INTO files VALUES (NULL, ?)",
                          VALUES(TEXT(path)));
}

uint32_t store_add_function(struct store_writer *store, const struct function *function)
{
    store_transaction(store);
    return name_writer_add_function(&store->names, function);
}

uint32_t store_find_location(struct store_writer *store, uint32_t module, uint64_t offset)
{
    return name_writer_find_location(&store->names, module, offset);
}

void store_list_provisional(struct store_writer *store, uint32_t module, struct offsets *out)
{
    name_writer_list_provisional(&store->names, module, out);
}

uint32_t store_set_location(struct store_writer *store, const struct location *location)
{
    store_transaction(store);
    return name_writer_set_location(&store->names, location);
}

uint32_t store_add_process(struct store_writer *store, const struct process *process)
{
    uint32_t boot = add_boot(store, process->host, process->boot_id);
    return add_remembered(
        store, "SELECT id, ?5 FROM processes WHERE boot = ?1 AND pid = ?2 AND started = ?3 AND exec = ?4",
        "INSERT INTO processes VALUES (NULL, ?, ?, ?, ?, ?)",
        VALUES(INT(boot), INT(process->pid), INT(process->started), INT(process->exec), INT(process->is_brief)));
}

void store_mark_brief(struct store_writer *store, uint32_t pid, int64_t started)
{
    sql_run(store_transaction(store), "UPDATE processes SET brief = 1 WHERE pid = ? AND started = ?",
            VALUES(INT(pid), INT(started)));
}

uint32_t store_add_plain_location(struct store_writer *store, uint32_t module, uint64_t offset, const char *name)
{
    uint32_t id = store_find_location(store, module, offset);
    if (id)
        return id;
    struct frame frame = {.function =
                              store_add_function(store, &(struct function){name, "", "", "", .module = module})};
    return store_set_location(store, &(struct location){module, 1, &frame, offset, false});
}

uint32_t store_add_placeholder(struct store_writer *store, enum origin origin, const char *module, const char *name)
{
    return store_add_plain_location(store, store_add_module(store, &(struct module){origin, module, "", "", 0, ""}),
                                    hash_string(name, 0), name);
}

uint32_t store_add_thread(struct store_writer *store, const struct thread *thread)
{
    uint32_t labels = add_remembered(store,
                                     "SELECT id FROM labels WHERE program = ? AND uid = ? AND user = ? AND cgroup = ? "
                                     "AND unit = ? AND container = ?",
                                     "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                                     VALUES(TEXT(thread->program), INT(thread->uid), TEXT(thread->user),
                                            TEXT(thread->cgroup), TEXT(thread->unit), TEXT(thread->container)));
    return add_remembered(store,
                          "SELECT id, ?5 FROM threads WHERE process = ?1 AND tid = ?2 AND name = ?3 AND labels = ?4",
                          "INSERT INTO threads VALUES (NULL, ?, ?, ?, ?, ?)",
                          VALUES(INT(thread->process), INT(thread->tid), TEXT(thread->name), INT(labels),
                                 INT(store->now - store->now % USE_PERIOD)));
}

uint32_t store_add_run(struct store_writer *store, const struct run_start *start)
{
    uint32_t boot = add_boot(store, start->host, start->boot_id);
    return (uint32_t)sql_insert(store_transaction(store), "INSERT INTO runs VALUES (NULL, ?1, ?2, ?2, ?3, ?4, 0)",
                                VALUES(INT(boot), INT(start->time), INT(start->period), INT(start->cpus)));
}

void store_extend_run(struct store_writer *store, uint32_t run, int64_t until, uint64_t more_taken)
{
    sql_run(store_transaction(store), "UPDATE runs SET until = max(until, ?), taken = taken + ? WHERE id = ?",
            VALUES(INT(until), INT(more_taken), INT(run)));
}

void store_add_loss(struct store_writer *store, enum sample_kind kind, struct window window, const char *reason,
                    uint64_t count)
{
    sql_run(store_transaction(store), "INSERT INTO losses VALUES (?, ?, ?, ?, ?)",
            VALUES(INT(window.since), INT(window.until), TEXT(reason), INT(count), INT(kind)));
}

bool store_extend_slight_loss(struct store_writer *store, struct window window, const char *reason, uint64_t count,
                              int64_t spacing)
{
    return (int64_t)count <= (window.until - window.since) / spacing &&
           sql_run(store_transaction(store),
                   "UPDATE losses SET until = ?1, count = count + ?2 WHERE rowid = (SELECT max(rowid) FROM losses) AND"
                   " reason = ?3 AND count <= (until - since) / ?4 AND until <= ?1 AND since >= ?1 - ?5 RETURNING 1",
                   VALUES(INT(window.until), INT(count), TEXT(reason), INT(spacing), INT(STRETCH_MAX)));
}

void store_add_cpu_account(struct store_writer *store, const struct cpu_account *account)
{
    const struct sql_value *values =
        VALUES(INT(account->window.since), INT(account->window.until), INT(account->period), INT(account->stored),
               INT(account->lost), INT(account->used), INT(account->stolen), INT(account->wakeups),
               INT(account->is_lower_bound));
    if (!sql_run(store_transaction(store),
                 "UPDATE cpu_accounts SET until = ?2, stored = stored + ?4, lost = lost + ?5, used = used + ?6,"
                 " stolen = stolen + ?7, wakeups = wakeups + ?8"
                 " WHERE rowid = (SELECT max(rowid) FROM cpu_accounts) AND until = ?1 AND"
                 " period = ?3 AND lower_bound = ?9 AND since >= ?2 - 600e9 RETURNING 1",
                 values))
        sql_run(&store->db, "INSERT INTO cpu_accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values);
}
