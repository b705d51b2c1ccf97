#include "daemon/pipeline/storage.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "schema/format/set_aside.h"

/* Damage that shows again within this time was not in an index. */
#define REPAIR_INTERVAL DAY

/* 0 if there is no such file. */
static ino_t inode_of(const char *path, const char *suffix)
{
    scoped(memory) char *name = xasprintf("%s%s", path, suffix);
    struct stat file;
    return stat(name, &file) ? 0 : file.st_ino;
}

/* The caller frees it. */
static char *free_name(const char *real, const char *infix)
{
    for (unsigned number = 1;; number++) {
        scoped(memory) char *name = xasprintf("%s%s%u", real, infix, number);
        if (!inode_of(name, ""))
            return take(&name);
    }
}

static struct error *set_aside(const char *path, const struct error *damage)
{
    scoped(memory) char *real = path_beside_database(path, ""), *aside = free_name(real, DAMAGED_INFIX);
    for (size_t i = 0; i < DATABASE_FILES; i++) {
        scoped(memory) char *from = xasprintf("%s%s", real, database_suffixes[i]);
        scoped(memory) char *to = xasprintf("%s%s", aside, database_suffixes[i]);
        if (inode_of(from, "") && rename(from, to))
            return error_errno("%s is damaged, and cannot be set aside", path);
    }
    log_line("%s; it is kept as %s, and a new database takes its place; save its samples with "
             "`fprofctl export -i %s --format db -o saved.db`",
             damage->message, aside, aside);
    return NULL;
}

static struct error *open_store(struct storage *storage)
{
    scoped(error) struct error *error = store_writer_open(storage->path, &storage->store);
    if (error && error->code == STORE_DAMAGED) {
        TRY(set_aside(storage->path, error));
        TRY(store_writer_open(storage->path, &storage->store));
    } else if (error) {
        return take(&error);
    }
    scoped(memory) char *real = path_beside_database(storage->path, "");
    for (size_t i = 0; i < DATABASE_FILES; i++)
        storage->inodes[i] = inode_of(real, database_suffixes[i]);
    return NULL;
}

static bool may_pass(const struct error *error)
{
    return error->code == ENOSPC || error->code == EDQUOT || error->code == EFBIG || error->code == EROFS ||
           error->code == EIO || error->code == EBUSY;
}

struct error *storage_open(const char *path, struct storage **out)
{
    scoped(storage) struct storage *storage = xcalloc(1, sizeof(*storage));
    storage->path = xstrdup(path);
    TRY(control_open(&storage->control));
    scoped(error) struct error *error = open_store(storage);
    if (!error)
        error = control_listen(&storage->control, path);
    if (error && !may_pass(error))
        return take(&error);
    *out = take(&storage);
    return NULL;
}

void storage_close(struct storage *storage)
{
    control_close(&storage->control, storage->path);
    store_writer_cleanup(&storage->store);
    free(storage->path);
    free(storage);
}

struct error *storage_restore(struct storage *storage)
{
    struct error *error = storage->store ? NULL : open_store(storage);
    /* Without the store, the socket tells queries why. Without the socket they still work; they only lag. */
    if (!error || may_pass(error))
        error_free(control_listen(&storage->control, storage->path));
    return error;
}

struct error *storage_check(struct storage *storage)
{
    scoped(memory) char *real = path_beside_database(storage->path, "");
    for (size_t i = DATABASE_FILES; i--;) {
        if (inode_of(real, database_suffixes[i]) != storage->inodes[i]) {
            struct error *error = error_new("%s%s was deleted or replaced", storage->path, database_suffixes[i]);
            error->code = ESTALE;
            return error;
        }
    }
    return store_writer_check_header(storage->store);
}

bool storage_is_lost(const struct error *failure)
{
    return failure->code == STORE_DAMAGED || failure->code == ESTALE;
}

bool storage_repair(struct storage *storage, const struct error *failure)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (failure->code != STORE_DAMAGED || now < storage->next_repair)
        return false;
    scoped(error) struct error *error = store_rebuild_indexes(storage->store);
    /* A full disk or a lock says nothing of the damage, so the next failure brings another try. */
    if (error)
        return may_pass(error);
    storage->next_repair = now + REPAIR_INTERVAL;
    log_line("%s; its indexes have been made anew", failure->message);
    return true;
}

static void keep_orphan(const char *real, const char *wal)
{
    scoped(memory) char *aside = free_name(real, ORPHAN_INFIX);
    if (!rename(wal, aside))
        log_line("a reader kept the latest samples of the old file in its WAL, which is now %s; "
                 "to have them, give it that file's name with -wal at the end",
                 aside);
}

/* A reader keeps the WAL from going with its database, and SQLite would lay it over a file that took the place. */
static void clear_away_orphans(const struct storage *storage, bool old_file_remains)
{
    scoped(memory) char *real = path_beside_database(storage->path, "");
    if (inode_of(real, "") == storage->inodes[DATABASE_FILES - 1])
        return;
    for (size_t i = 0; i < DATABASE_FILES - 1; i++) {
        scoped(memory) char *path = xasprintf("%s%s", real, database_suffixes[i]);
        if (inode_of(path, "") != storage->inodes[i])
            continue;
        if (!i && old_file_remains)
            keep_orphan(real, path);
        else
            unlink(path);
    }
}

void storage_give_up(struct storage *storage, const struct error *failure)
{
    if (failure->code == STORE_DAMAGED)
        error_report(set_aside(storage->path, failure));
    else
        log_line("%s; opening the database anew", failure->message);
    storage->next_repair = 0;
    bool old_file_remains = store_writer_has_name(storage->store);
    store_writer_close(take(&storage->store));
    if (failure->code != STORE_DAMAGED)
        clear_away_orphans(storage, old_file_remains);
}
