#include "schema/write/wal_bound.h"

#include <sys/param.h>

#include "schema/format/control.h"
#include "schema/format/lock_holders.h"
#include "schema/write/writer_state.h"

enum {
    READER_GRACE_MS = 250 /* most queries end within it, and those that wait for the commit do not give up */
};

static int checkpoint(struct database *db, int mode)
{
    return sqlite3_wal_checkpoint_v2(db->sqlite, "main", mode, NULL, NULL);
}

/*
 * Copying the WAL into the database spoils the older snapshots, and emptying it spoils the newest. Each step has its
 * notice, since readers may begin between the two. Those that begin after the second do not use the WAL.
 */
static struct error *evict_readers(struct store_writer *store)
{
    static const int steps[] = {SQLITE_CHECKPOINT_FULL, SQLITE_CHECKPOINT_TRUNCATE};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        TRY(eviction_give_notice(store->db.path));
        store->locks.has_early_readers = false;
        store->locks.is_evicting = true;
        int result = checkpoint(&store->db, steps[i]);
        store->locks.is_evicting = false;
        if (result != SQLITE_OK)
            return error_new("%s", sqlite3_errstr(result));
    }
    return NULL;
}

static void evict_and_log(struct store_writer *store)
{
    scoped(vector) struct buffer names = {0};
    lock_holders_name_readers(&names, store->db.path);
    scoped(error) struct error *error = evict_readers(store);
    if (store->evicted && !strcmp(store->evicted, buffer_text(&names)))
        return;
    free(store->evicted);
    store->evicted = xstrdup(buffer_text(&names));
    log_line("%s kept reading %s until its WAL had no more room; %s%s", names.count ? store->evicted : "a process",
             store->db.path, error ? "cannot empty the WAL: " : "fprofd goes on, and that query is void",
             error ? error->message : "");
}

/* A checkpoint brings the file to the size that its pages have. */
static uint64_t file_bytes(struct store_writer *store)
{
    return MAX(store_file_bytes(store), size_beside_database(store->db.path, ""));
}

static uint64_t wal_limit(struct store_writer *store)
{
    const struct wal_room *room = &store->wal_room;
    uint64_t file = file_bytes(store);
    return MAX(room->least, MIN(room->most, room->with_file - MIN(file, room->with_file)));
}

void wal_bound_keep(struct store_writer *store)
{
    struct database *db = &store->db;
    uint64_t size = store->wal_room.least ? size_beside_database(db->path, "-wal") : 0;
    if (size <= store->wal_room.least || size <= wal_limit(store))
        return;
    sqlite3_busy_timeout(db->sqlite, READER_GRACE_MS);
    if (checkpoint(db, SQLITE_CHECKPOINT_TRUNCATE) == SQLITE_BUSY)
        evict_and_log(store);
    sqlite3_busy_timeout(db->sqlite, db->patience_ms);
}

static bool is_held_back(const struct store_writer *store)
{
    return store->wal_room.usual && size_beside_database(store->db.path, "-wal") > store->wal_room.usual;
}

uint64_t wal_bound_held_bytes(struct store_writer *store)
{
    return is_held_back(store)
               ? size_beside_database(store->db.path, "-wal") + file_bytes(store) - store_used_bytes(store)
               : 0;
}

void store_name_readers_in_the_way(const struct store_writer *store, struct buffer *out)
{
    if (!is_held_back(store) && !store->evicted)
        return;
    lock_holders_name_readers(out, store->db.path);
    if (!is_held_back(store) && strcmp(store->evicted, buffer_text(out)) != 0)
        out->count = 0;
}
