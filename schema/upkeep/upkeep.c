/* Detail is given up before history, and the last hour's detail last. */
#include "schema/upkeep/upkeep.h"

#include <sys/param.h>

#include "schema/migrate/migrate.h"
#include "schema/upkeep/costly_blocks.h"
#include "schema/upkeep/expiry.h"
#include "schema/upkeep/name_sweep.h"
#include "schema/upkeep/rollup.h"
#include "schema/upkeep/room.h"
#include "schema/write/writer_state.h"

#define EXACT_PAST HOUR
/* The newest labels may take this part of the size, or a full database would keep no trace ID for a moment. */
#define SPARED_LABELS_PART 128
/* For so long, even the last hour's detail gives way to a file that has been set aside. */
#define RESCUE_PERIOD DAY

/* A file set aside may be all there is of its time, so new detail goes before it. New history does not. */
static void make_room_beside(struct store_writer *store, struct aside_files *files, const struct room *room,
                             int64_t now, int64_t deadline, struct upkeep *result)
{
    struct database *db = &store->db;
    bool awaits_rescue = files->at->written > time_at_age(db, now, RESCUE_PERIOD);
    int64_t last_hour = time_at_age(db, now, EXACT_PAST), before = awaits_rescue ? now : last_hour;
    while (store_used_bytes(store) > room->used && clock_now(CLOCK_MONOTONIC) < deadline && !db->failure) {
        if (delete_oldest_detail(store_transaction(store), before) || fold_oldest_labels(store, 0) ||
            cut_costliest_stacks(store, last_hour))
            continue;
        result->ids_went |= expire_names(store, now, 0);
        /* A disk that is nearly full stops the growth of detail long before it has no room for the samples. */
        bool is_disk_full = room->free_disk < room->wal / 4;
        if (store_used_bytes(store) > (is_disk_full ? room->used : room->used_for_last_hour) && !db->failure)
            aside_files_delete_oldest(files, "the new history needs its room");
        return;
    }
}

static void keep_size(struct store_writer *store, const struct room *room, int64_t now, int64_t deadline,
                      struct upkeep *result)
{
    struct database *db = &store->db;
    for (unsigned step = 1;
         store_used_bytes(store) > room->used && clock_now(CLOCK_MONOTONIC) < deadline && !db->failure; step++) {
        store_transaction(store);
        if (fold_oldest_labels(store, store->retention.size / SPARED_LABELS_PART))
            continue;
        int64_t last_hour = time_at_age(db, now, EXACT_PAST);
        if (!delete_detail_or_oldest(db, last_hour)) {
            if (fold_oldest_labels(store, 0) || cut_costliest_stacks(store, last_hour))
                continue;
            if (store_used_bytes(store) <= room->used_for_last_hour || !delete_detail_or_oldest(db, now))
                break;
            result->is_cramped = true;
        }
        /* Names may be what fills it. */
        result->ids_went |= expire_names(store, now, step % 16 ? USE_PERIOD : 0);
    }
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
    if (store_file_bytes(store) > room.file)
        sql_script(store_transaction(store), "PRAGMA incremental_vacuum(1024)");
    if (result.ids_went)
        store_forget_ids(store);
    result.has_changed = !sqlite3_get_autocommit(db->sqlite) || db->failure;
    return result;
}
