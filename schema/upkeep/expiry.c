/* Keeps a database within its age and its size. Detail is given up before history, and the last hour's detail last. */
#include <sys/param.h>
#include <sys/statvfs.h>

#include "schema/format/control.h"
#include "schema/format/location_page.h"
#include "schema/format/set_aside.h"
#include "schema/format/tiers.h"
#include "schema/migrate/migrate.h"
#include "schema/upkeep/costly_blocks.h"
#include "schema/upkeep/rollup.h"
#include "schema/upkeep/upkeep.h"
#include "schema/write/writer_state.h"

#define EXACT_PAST HOUR
/* With a margin for the ids that the writer's caller holds from its last slots. */
#define UNUSED_AFTER (USE_PERIOD + 3 * FINE_SLOT)
/* The newest labels may take this part of the size, or a full database would keep no trace ID for a moment. */
#define SPARED_LABELS_PART 128
#define WAL_ROOM_MAX (UINT64_C(16) << 20)
/* A full database leaves this part of its size to the WAL of a long query. */
#define READERS_PART 32
/* After a kill, the next start reads all of the WAL. */
#define READERS_WAL_MAX (UINT64_C(256) << 20)
/* For so long, even the last hour's detail gives way to a file that has been set aside. */
#define RESCUE_PERIOD DAY

/*
 * Age counts only the time in which fprofd ran, so that a clock that leaps ahead expires nothing.
 * INT64_MIN if it has not run for that long.
 */
static int64_t time_at_age(struct database *db, int64_t now, int64_t age)
{
    scoped(rows) sqlite3_stmt *rows =
        rows_select(db, TABLE(RUNS), "WHERE since < ? ORDER BY until DESC", VALUES(INT(now)));
    for (int64_t reached = now; rows_next(db, TABLE(RUNS), rows);) {
        int64_t since = column_number(rows, 2), until = MIN(column_number(rows, 3), reached);
        if (until - since >= age)
            return until - age;
        age -= MAX(until - since, 0);
        reached = MIN(reached, since);
    }
    return INT64_MIN;
}

/* Runs keep saying that stored + lost = taken, for what is left. */
static void forget_taken(struct database *db, int64_t count, int64_t before)
{
    for (int64_t run; count > 0 && (run = sql_run(db, "SELECT id FROM runs WHERE taken > 0 ORDER BY since", NULL));) {
        int64_t taken = MIN(count, sql_run(db, "SELECT taken FROM runs WHERE id = ?", VALUES(INT(run))));
        sql_run(db, "UPDATE runs SET taken = taken - ? WHERE id = ?", VALUES(INT(taken), INT(run)));
        count -= taken;
    }
    sql_run(db, "DELETE FROM runs WHERE until <= ? AND taken = 0 AND id < (SELECT max(id) FROM runs)",
            VALUES(INT(before)));
    sql_run(db, "UPDATE runs SET since = min(until, ?1) WHERE since < ?1", VALUES(INT(before)));
}

/* Deletes every slot that ends by then. */
static void expire_before(struct database *db, int64_t time)
{
    int64_t count = 0, kept_from = time;
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++) {
        const struct sql_value *range = VALUES(INT(tier), INT(slot_floor(time, tier)));
        count +=
            sql_run(db, "SELECT total(samples) FROM blocks WHERE NOT rolled AND tier = ? AND slot_start < ?", range);
        blocks_delete_before(db, tier, slot_floor(time, tier), false);
        raise_horizon(db, tier, slot_floor(time, tier));
        kept_from = MIN(kept_from, tier_oldest(db, tier));
    }
    count += sql_run(db, "SELECT total(count) FROM losses WHERE until <= ?", VALUES(INT(kept_from)));
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        if (table->expires)
            table_run(db, table, "DELETE FROM %s WHERE until <= ?", VALUES(INT(kept_from)));
    forget_taken(db, count, kept_from);
}

static int64_t oldest_slot(struct database *db, enum tier *of_tier)
{
    int64_t oldest = INT64_MAX;
    for (enum tier tier = TIER_FINE; tier < TIER_COUNT; tier++) {
        int64_t start = tier_oldest(db, tier);
        *of_tier = start <= oldest && start != INT64_MAX ? tier : *of_tier;
        oldest = MIN(oldest, start);
    }
    return oldest;
}

static void delete_unused_functions(struct database *db)
{
    scoped(id_map) struct id_map functions = {0}, files = {0};
    scoped(location_page) struct location_page page = {0};
    scoped(vector) VECTOR(uint32_t) unused = {0};
    scoped(rows) sqlite3_stmt *pages = rows_select(db, TABLE(LOCATION_PAGES), "", NULL);
    while (rows_next(db, TABLE(LOCATION_PAGES), pages)) {
        location_page_load(&page, db, pages);
        vector_each (frame, &page.frames) {
            id_map_set(&functions, frame->function, 1);
            id_map_set(&files, frame->file, 1);
        }
    }
    scoped(rows) sqlite3_stmt *all_functions = sql_start(db, "SELECT id, file FROM functions", NULL);
    while (sql_next(db, all_functions)) {
        if (id_map_get(&functions, column_id(all_functions, 0)))
            id_map_set(&files, column_id(all_functions, 1), 1);
        else
            vector_push(&unused, column_id(all_functions, 0));
    }
    while (unused.count)
        sql_run(db, "DELETE FROM functions WHERE id = ?", VALUES(INT(unused.at[--unused.count])));
    scoped(rows) sqlite3_stmt *all_files = sql_start(db, "SELECT id FROM files", NULL);
    while (sql_next(db, all_files))
        if (!id_map_get(&files, column_id(all_files, 0)))
            vector_push(&unused, column_id(all_files, 0));
    while (unused.count)
        sql_run(db, "DELETE FROM files WHERE id = ?", VALUES(INT(unused.at[--unused.count])));
}

/* Coarse blocks refer only to the rows with TID 0, which stand for whole processes. True if any went. */
static bool expire_threads(struct database *db, int64_t oldest_fine, int64_t oldest)
{
    scoped(vector) VECTOR(uint32_t) processes = {0};
    scoped(rows) sqlite3_stmt *rows =
        sql_start(db,
                  "DELETE FROM threads WHERE id IN (SELECT id FROM threads WHERE (tid = 0) = 0 AND last_used <= ?1"
                  " UNION ALL SELECT id FROM threads WHERE (tid = 0) = 1 AND last_used <= ?2) RETURNING process",
                  VALUES(INT(oldest_fine - UNUSED_AFTER), INT(oldest - UNUSED_AFTER)));
    while (sql_next(db, rows))
        vector_push(&processes, column_id(rows, 0));
    vector_each (process, &processes)
        sql_run(db, "DELETE FROM processes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM threads WHERE process = ?1)",
                VALUES(INT(*process)));
    return processes.count > 0;
}

/* True if any row went. Those that are found only by reading all the others are swept less often. */
static bool expire_names(struct store_writer *store, int64_t now, int64_t sweep_interval)
{
    struct database *db = &store->db;
    enum tier tier = TIER_FINE;
    int64_t oldest = MIN(oldest_slot(db, &tier), now);
    bool changed = expire_threads(db, MIN(tier_oldest(db, TIER_FINE), now), oldest);
    if (llabs(now - store->names_swept) < sweep_interval)
        return changed;
    store->names_swept = now;
    allowances_reload(&store->allowances);
    name_writer_flush(&store->names);
    int before = sqlite3_total_changes(db->sqlite);
    sql_run(db, "DELETE FROM page_uses WHERE last_used <= ?", VALUES(INT(oldest - UNUSED_AFTER)));
    sql_run(db, "DELETE FROM location_pages WHERE id NOT IN (SELECT page FROM page_uses)", NULL);
    if (sqlite3_total_changes(db->sqlite) != before) {
        delete_unused_functions(db);
        sql_run(db, "DELETE FROM modules WHERE id NOT IN (SELECT module FROM location_pages)", NULL);
    }
    sql_run(db, "DELETE FROM labels WHERE id NOT IN (SELECT labels FROM threads)", NULL);
    return changed || sqlite3_total_changes(db->sqlite) != before;
}

/* Deletes the tier's oldest blocks that the next tier has, if their slot there ends by `before`. */
static bool thin(struct database *db, enum tier tier, int64_t before)
{
    int64_t oldest =
        sql_run(db, "SELECT coalesce((SELECT slot_start FROM blocks WHERE tier = ? AND rolled ORDER BY slot_start), ?)",
                VALUES(INT(tier), INT(INT64_MAX)));
    if (oldest == INT64_MAX || slot_floor(oldest, tier + 1) + tier_slot(tier + 1) > before)
        return false;
    int64_t end = slot_floor(oldest, tier + 1) + tier_slot(tier + 1);
    for (enum tier lower = TIER_FINE; lower <= tier; lower++) {
        blocks_delete_before(db, lower, end, true);
        raise_horizon(db, lower, end);
    }
    return true;
}

static bool give_up_detail(struct database *db, int64_t before)
{
    /* The tier of minutes only saves time while the fine one lasts, so the two go together. */
    if (thin(db, TIER_MINUTE, before))
        return true;
    for (enum tier tier = TIER_FINE; tier + 1 < TIER_COUNT; tier++)
        if (thin(db, tier, before))
            return true;
    return false;
}

static bool give_up_something(struct database *db, int64_t before)
{
    if (give_up_detail(db, before))
        return true;
    enum tier tier = TIER_FINE;
    int64_t oldest = oldest_slot(db, &tier);
    if (oldest == INT64_MAX || oldest + tier_slot(tier) > before)
        return false;
    expire_before(db, oldest + tier_slot(tier));
    return true;
}

static uint64_t bytes_of(struct database *db, const char *pages)
{
    return (uint64_t)(sql_run(db, pages, NULL) * sql_run(db, "PRAGMA page_size", NULL));
}

struct room {
    uint64_t wal;  /* its share, and as much again for what one commit adds */
    uint64_t most; /* for the pages in use */
    uint64_t most_on_disk, most_for_last_hour;
    uint64_t held_wal; /* what a full database leaves to a WAL that a reader holds back */
    uint64_t free_disk;
};

/* On a disk that is nearly full the file stops growing. It does not shrink: whatever fills the disk would take it all.
 */
static struct room measure_room(struct store_writer *store, const struct retention *retention)
{
    struct statvfs disk;
    if (fstatvfs(store->lock, &disk) || !disk.f_blocks)
        disk = (struct statvfs){.f_frsize = 1, .f_blocks = UINT64_MAX, .f_bavail = UINT64_MAX};
    uint64_t disk_size = disk.f_blocks * disk.f_frsize, file = bytes_of(&store->db, "PRAGMA page_count");
    uint64_t wal = MIN(MIN(retention->size / 4, disk_size / 8), WAL_ROOM_MAX);
    uint64_t held_wal = MAX(wal / 2, MIN(retention->size / READERS_PART, READERS_WAL_MAX));
    uint64_t most = retention->size - wal - held_wal;
    struct room room = {wal, most, most + wal / 2, most, held_wal, disk.f_bavail * disk.f_frsize};
    if (room.free_disk < 2 * wal)
        room.most = MIN(most, file - MIN(wal / 2, file / 8));
    if (file > disk_size / 2)
        room.most_for_last_hour = room.most;
    return room;
}

/* Deletes those that have expired, or have no room beside the pages in use. Returns what the others leave. */
static struct retention share_with_aside_files(struct store_writer *store, const struct retention *retention,
                                               int64_t now, struct aside_files *files)
{
    aside_files_list(files, store->db.path);
    while (files->count && vector_last(files)->written < time_at_age(&store->db, now, retention->age))
        aside_files_delete_oldest(files, "it is older than the history that is kept");
    while (files->count && aside_files_bytes(files) + store_used_bytes(store) > retention->size)
        aside_files_delete_oldest(files, "max-size has no room for it");
    return (struct retention){retention->age, retention->size - aside_files_bytes(files)};
}

/* A file set aside may be all there is of its time, so new detail goes before it. New history does not. */
static void make_room_beside(struct store_writer *store, struct aside_files *files, const struct room *room,
                             int64_t now, int64_t deadline, struct upkeep *result)
{
    struct database *db = &store->db;
    bool awaits_rescue = files->at->written > time_at_age(db, now, RESCUE_PERIOD);
    int64_t last_hour = time_at_age(db, now, EXACT_PAST), before = awaits_rescue ? now : last_hour;
    while (store_used_bytes(store) > room->most && clock_now(CLOCK_MONOTONIC) < deadline && !db->failure) {
        if (give_up_detail(store_transaction(store), before) || fold_oldest_labels(store, 0) ||
            cut_costliest_stacks(store, last_hour))
            continue;
        result->ids_went |= expire_names(store, now, 0);
        if (store_used_bytes(store) > room->most && !db->failure)
            aside_files_delete_oldest(files, "the new history needs its room");
        return;
    }
}

static void keep_size(struct store_writer *store, const struct room *room, int64_t now, int64_t deadline,
                      struct upkeep *result)
{
    struct database *db = &store->db;
    for (unsigned step = 1;
         store_used_bytes(store) > room->most && clock_now(CLOCK_MONOTONIC) < deadline && !db->failure; step++) {
        store_transaction(store);
        if (fold_oldest_labels(store, store->retention.size / SPARED_LABELS_PART))
            continue;
        int64_t last_hour = time_at_age(db, now, EXACT_PAST);
        if (!give_up_something(db, last_hour)) {
            if (fold_oldest_labels(store, 0) || cut_costliest_stacks(store, last_hour))
                continue;
            if (store_used_bytes(store) <= room->most_for_last_hour || !give_up_something(db, now))
                break;
            result->is_cramped = true;
        }
        /* Names may be what fills it. */
        result->ids_went |= expire_names(store, now, step % 16 ? USE_PERIOD : 0);
    }
}

static void fit_wal(struct store_writer *store, const struct retention *retention, const struct room *room)
{
    struct database *db = &store->db;
    /* Whatever max-size allows, readers get no more than half of what the disk has left. */
    uint64_t most = MIN(READERS_WAL_MAX, room->free_disk / 2 + size_beside_database(db->path, "-wal") / 2);
    store->wal_room = (struct wal_room){room->wal / 2, MAX(room->wal / 2, MIN(room->held_wal, most)), most,
                                        retention->size - room->wal / 2};
    scoped(memory) char *script = xasprintf("PRAGMA wal_autocheckpoint = %lu; PRAGMA journal_size_limit = %lu",
                                            room->wal / 4 / 4096, room->wal / 2);
    sql_script(db, script);
}

static struct room share_out_room(struct store_writer *store, const struct retention *retention, int64_t now,
                                  struct aside_files *aside)
{
    struct retention share = share_with_aside_files(store, retention, now, aside);
    store_set_retention(store, &share);
    struct room room = measure_room(store, &share);
    fit_wal(store, &share, &room);
    return room;
}

void store_share_out_room(struct store_writer *store, const struct retention *retention, int64_t now)
{
    scoped(aside_files) struct aside_files aside = {0};
    share_out_room(store, retention, now, &aside);
}

/* Each step is a commit of its own, so that the WAL stays small. A failure is left for the caller's commit to report.
 */
static void go_on_migrating(struct store_writer *store, const struct room *room, int64_t deadline)
{
    struct database *db = &store->db;
    while (db->is_migrating && !db->failure && clock_now(CLOCK_MONOTONIC) < deadline) {
        migrate_step(store_transaction(store), room->wal / 8);
        if (db->failure)
            return;
        database_fail(db, store_commit(store));
        migrate_view(db);
    }
}

struct upkeep store_keep_up(struct store_writer *store, const struct retention *retention, int64_t now,
                            int64_t deadline)
{
    struct database *db = &store->db;
    store_set_time(store, now);
    scoped(aside_files) struct aside_files aside = {0};
    struct room room = share_out_room(store, retention, now, &aside);
    /* The coarsest tier expires a slot at a time, so it must be short beside the age. */
    enum tier top = TIER_COUNT - 1;
    while (top > TIER_FINE && tier_slot(top) > retention->age / 8)
        top--;
    /* It gets half of the time, so that neither it nor the rollups starve. */
    go_on_migrating(store, &room, deadline / 2 + clock_now(CLOCK_MONOTONIC) / 2);
    struct upkeep result = {.is_behind = !roll_up(store, now, top, deadline) || db->is_migrating};

    int64_t cutoff = time_at_age(db, now, retention->age);
    enum tier tier = TIER_FINE;
    int64_t oldest = oldest_slot(db, &tier);
    if (cutoff != INT64_MIN && oldest != INT64_MAX && oldest + tier_slot(tier) <= slot_floor(cutoff, top))
        expire_before(store_transaction(store), slot_floor(cutoff, top));
    if (llabs(now - store->names_swept) >= MIN(retention->age / 4, HOUR)) {
        store_transaction(store);
        result.ids_went = expire_names(store, now, 0);
    }
    /* The size comes before everything, so it gets time even when the rollups have used it up. */
    deadline = MAX(deadline, clock_now(CLOCK_MONOTONIC) + 200 * MILLISECOND);
    if (aside.count)
        make_room_beside(store, &aside, &room, now, deadline, &result);
    else
        keep_size(store, &room, now, deadline, &result);
    if (bytes_of(db, "PRAGMA page_count") > room.most_on_disk)
        sql_script(store_transaction(store), "PRAGMA incremental_vacuum(1024)");
    if (result.ids_went)
        store_forget_ids(store);
    result.has_changed = !sqlite3_get_autocommit(db->sqlite) || db->failure;
    return result;
}
