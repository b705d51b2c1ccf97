#include "schema/upkeep/room.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#include "schema/format/control.h"
#include "schema/upkeep/expiry.h"
#include "schema/write/writer_state.h"

#define WAL_ROOM_MAX (UINT64_C(16) << 20)
/* A full database leaves this part of its size to the WAL of a long query. */
#define READERS_PART 32
/* After a kill, the next start reads all of the WAL. */
#define READERS_WAL_MAX (UINT64_C(256) << 20)

/* On a disk that is nearly full the file stops growing. If it shrank, whatever fills the disk would take it all. */
static struct room measure_room(struct store_writer *store, const struct retention *retention)
{
    struct statvfs disk;
    if (fstatvfs(store->lock, &disk) || !disk.f_blocks)
        disk = (struct statvfs){.f_frsize = 1, .f_blocks = UINT64_MAX, .f_bavail = UINT64_MAX};
    uint64_t disk_size = disk.f_blocks * disk.f_frsize, file = store_file_bytes(store);
    uint64_t wal = MIN(MIN(retention->size / 4, disk_size / 8), WAL_ROOM_MAX);
    uint64_t held_wal = MAX(wal / 2, MIN(retention->size / READERS_PART, READERS_WAL_MAX));
    uint64_t most = retention->size - wal - held_wal;
    struct room room = {
        .wal = wal,
        .used = most,
        .file = most + wal / 2,
        .used_for_last_hour = most,
        .held_wal = held_wal,
        .free_disk = disk.f_bavail * disk.f_frsize,
    };
    if (room.free_disk < 2 * wal)
        room.used = MIN(most, file - MIN(wal / 2, file / 8));
    if (file > disk_size / 2)
        room.used_for_last_hour = room.used;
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

static void fit_wal(struct store_writer *store, const struct retention *retention, const struct room *room)
{
    struct database *db = &store->db;
    /* Whatever max-size allows, readers get no more than half of what the disk has left. */
    uint64_t most = MIN(READERS_WAL_MAX, room->free_disk / 2 + size_beside_database(db->path, "-wal") / 2);
    store->wal_room = (struct wal_room){
        .usual = room->wal / 2,
        .least = MAX(room->wal / 2, MIN(room->held_wal, most)),
        .most = most,
        .with_file = retention->size - room->wal / 2,
    };
    scoped(memory) char *script = xasprintf("PRAGMA wal_autocheckpoint = %lu; PRAGMA journal_size_limit = %lu",
                                            room->wal / 4 / 4096, room->wal / 2);
    sql_script(db, script);
}

struct room share_out_room(struct store_writer *store, const struct retention *retention, int64_t now,
                           struct aside_files *aside)
{
    struct retention share = share_with_aside_files(store, retention, now, aside);
    store_set_retention(store, &share);
    struct room room = measure_room(store, &share);
    fit_wal(store, &share, &room);
    return room;
}
