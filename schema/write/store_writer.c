/* Opens, commits and closes. */
#include "schema/write/writer_state.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "schema/format/access.h"
#include "schema/format/control.h"
#include "schema/migrate/migrate.h"

enum {
    IDLE_PLACES_MAX = 20000,
    LOCK_PATIENCE_MS = 15000 /* samples queue up meanwhile */
};

static struct error *lock_file(struct store_writer *store, const char *path, bool *is_new)
{
    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    struct stat file;
    if (store->lock < 0 || fstat(store->lock, &file))
        return error_errno("cannot open %s", path);
    if (!S_ISREG(file.st_mode))
        return error_new("%s is not a regular file; name another", path);
    TRY(writer_locks_claim(&store->locks, store->lock, path));
    *is_new = !file.st_size;
    if (!*is_new)
        return database_check_header(store->lock, path);
    return fchmod(store->lock, access_is_for_group() ? 0640 : 0600) ? error_errno("cannot protect %s", path) : NULL;
}

struct error *store_writer_open(const char *path, struct store_writer **out)
{
    scoped(store_writer) struct store_writer *store = xcalloc(1, sizeof(*store));
    struct database *db = store->names.db = &store->db;
    store->places.source = &store->names;
    store->retention = (struct retention){INT64_MAX, INT64_MAX};
    bool is_new = false;
    TRY(lock_file(store, path, &is_new));
    TRY(database_open(db, path, SQLITE_OPEN_READWRITE));
    writer_locks_attach(&store->locks, db->sqlite);
    /* Rolling back a creation that was cut short empties the file again. */
    if (is_new || !sql_run(db, "PRAGMA page_count", NULL))
        database_create_tables(db, FORMAT_VERSION);
    TRY(database_check_format(db));
    store->is_ours = true;
    /* Going into WAL mode or out changes only the header. A journal, if a crash left it, would keep readers out. */
    bool was_in_wal_mode = sql_run(db, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NULL);
    if (!was_in_wal_mode)
        sql_script(db, "PRAGMA journal_mode = MEMORY");
    /* The service can write to no folder for temporary files. */
    sql_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                   "PRAGMA cache_size = -512; PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY");
    /* Reading makes the WAL's files, which a reader that may not write to the folder needs. */
    sql_script(db, "SELECT count(*) FROM sqlite_schema");
    /* A reader from before WAL mode would have kept the last writer from emptying the WAL. */
    writer_locks_end_opening(&store->locks, !was_in_wal_mode || size_beside_database(path, "-wal"));
    migrate_start(db);
    rows_follow_updates(db);
    db->patience_ms = LOCK_PATIENCE_MS;
    TRY(database_failure(db));
    *out = take(&store);
    return NULL;
}

void store_set_retention(struct store_writer *store, const struct retention *retention)
{
    store->retention = *retention;
}

static uint64_t bytes_of_pages(struct store_writer *store, const char *counter)
{
    return (uint64_t)(sql_run(&store->db, counter, NULL) * sql_run(&store->db, "PRAGMA page_size", NULL));
}

uint64_t store_used_bytes(struct store_writer *store)
{
    return bytes_of_pages(store, "PRAGMA page_count") - bytes_of_pages(store, "PRAGMA freelist_count");
}

uint64_t store_file_bytes(struct store_writer *store)
{
    return bytes_of_pages(store, "PRAGMA page_count");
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

void store_drop_indexes(struct store_writer *store)
{
    store_transaction(store);
    name_writer_flush(&store->names);
    store_forget_ids(store);
}

static void roll_back(struct store_writer *store)
{
    if (!sqlite3_get_autocommit(store->db.sqlite))
        sqlite3_exec(store->db.sqlite, "ROLLBACK", NULL, NULL, NULL);
    store_forget_ids(store);
    allowances_cleanup(&store->allowances);
}

void store_writer_close(struct store_writer *store)
{
    store->locks.is_opening = false;
    if (store->is_ours)
        roll_back(store);
    if (store->is_ours && !store->db.is_damaged) {
        /* A reader in mid-query prevents the switch. The WAL then stays, which serves readers as well. */
        sqlite3_busy_timeout(store->db.sqlite, 200);
        sqlite3_exec(store->db.sqlite, "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = MEMORY", NULL, NULL,
                     NULL);
    }
    database_close(&store->db);
    writer_locks_cleanup(&store->locks);
    fd_cleanup(&store->lock);
    free(store->evicted);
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
    allowances_save(store);
    rows_save_next_ids(db);
    store->commit_room = store->commit_bytes = 0;
    sql_run(db, "COMMIT", NULL);
    if (db->failure)
        roll_back(store);
    struct error *error = database_failure(db);
    /* It may be the WAL that has filled the disk. */
    if (!error || error->code == ENOSPC)
        wal_bound_keep(store);
    return error;
}
