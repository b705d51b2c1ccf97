#include "schema/write/writer_locks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "schema/format/control.h"
#include "schema/format/lock_holders.h"

/* Far from the bytes that SQLite locks. On NFS and SMB, flock would cover those too. */
#define WRITER_BYTE (INT64_C(1) << 48)

static bool set_lock(int fd, int command, short type, off_t start, off_t length)
{
    return !fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

static struct error *refusal(const char *path)
{
    return errno == EAGAIN ? error_new("another fprofd is writing to %s; stop it or name another file", path)
                           : error_errno("cannot lock %s", path);
}

/* Readers cannot open this file, so they cannot lock it. */
static struct error *claim_side_file(struct writer_locks *locks, const char *path)
{
    scoped(memory) char *side_path = path_beside_database(path, ".lock");
    for (struct stat file = {0}; !file.st_nlink;) { /* its last holder deletes it */
        scoped(fd) int fd = open(side_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (fd < 0)
            return error_errno("cannot open %s", side_path);
        if (!set_lock(fd, F_OFD_SETLK, F_WRLCK, 0, 1) || fstat(fd, &file))
            return refusal(path);
        if (file.st_nlink) {
            locks->side_file = fd;
            fd = -1;
        }
    }
    locks->side_path = take(&side_path);
    return NULL;
}

struct error *writer_locks_claim(struct writer_locks *locks, int file, const char *path)
{
    locks->file = file;
    if (set_lock(file, F_OFD_SETLK, F_WRLCK, WRITER_BYTE, 1))
        return NULL;
    /* With a read lock of ours on the byte, every later writer comes this way too. */
    return errno == EAGAIN && set_lock(file, F_OFD_SETLK, F_RDLCK, WRITER_BYTE, 1) ? claim_side_file(locks, path)
                                                                                   : refusal(path);
}

void writer_locks_cleanup(struct writer_locks *locks)
{
    if (!locks->side_path)
        return;
    unlink(locks->side_path);
    close(locks->side_file);
    free(take(&locks->side_path));
}

static struct writer_locks *locks_of(const sqlite3_file *file)
{
    return (struct writer_locks *)file->pMethods;
}

/* The switch into WAL mode changes only the header, so it does no harm to those who are reading. */
static int lock_file(sqlite3_file *file, int level)
{
    struct writer_locks *locks = locks_of(file);
    int result = locks->original->xLock(file, level);
    if (result != SQLITE_BUSY || level == SQLITE_LOCK_SHARED || !locks->is_opening ||
        !set_lock(locks->file, F_SETLK, F_RDLCK, LOCK_PENDING_AT, LOCK_SHARED_AT - LOCK_PENDING_AT))
        return result;
    locks->has_shared_file_lock = true;
    return SQLITE_OK;
}

static int unlock_file(sqlite3_file *file, int level)
{
    struct writer_locks *locks = locks_of(file);
    if (locks->has_shared_file_lock)
        set_lock(locks->file, F_SETLK, F_UNLCK, LOCK_PENDING_AT, LOCK_SHARED_AT - LOCK_PENDING_AT);
    locks->has_shared_file_lock = false;
    return locks->original->xUnlock(file, level);
}

/* They cannot be told from later readers, so they count as gone once nobody else has the file open. */
static bool early_readers_remain(struct writer_locks *locks)
{
    struct flock other = {.l_type = F_WRLCK, .l_start = LOCK_SHARED_AT, .l_len = LOCK_SHARED_SIZE};
    if (locks->has_early_readers && !fcntl(locks->file, F_GETLK, &other) && other.l_type == F_UNLCK)
        locks->has_early_readers = false;
    return locks->has_early_readers;
}

static void release_shared(sqlite3_file *file, int first, int count)
{
    struct writer_locks *locks = locks_of(file);
    for (int i = first; i < first + count; i++) {
        if (locks->shared_shm_locks & 1U << i)
            locks->original->xShmLock(file, i, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_SHARED);
        locks->shared_shm_locks &= ~(1U << i);
    }
}

static int take_shared(sqlite3_file *file, int first, int count)
{
    struct writer_locks *locks = locks_of(file);
    for (int i = first; i < first + count; i++) {
        int result = locks->original->xShmLock(file, i, 1, SQLITE_SHM_LOCK | SQLITE_SHM_SHARED);
        if (result != SQLITE_OK) {
            release_shared(file, first, i - first);
            return result;
        }
        locks->shared_shm_locks |= 1U << i;
    }
    return SQLITE_OK;
}

static int lock_shm(sqlite3_file *file, int first, int count, int flags)
{
    struct writer_locks *locks = locks_of(file);
    if (flags == (SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE) && locks->shared_shm_locks & 1U << first) {
        release_shared(file, first, count);
        return SQLITE_OK;
    }
    bool is_exclusive = flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE);
    /* A checkpoint takes the first read mark before it writes to the database. */
    if (is_exclusive && first == SHM_FIRST_READ_MARK && !locks->is_evicting && early_readers_remain(locks))
        return SQLITE_BUSY;
    int result = locks->original->xShmLock(file, first, count, flags);
    bool guards_snapshots = first + count > SHM_FIRST_READ_MARK;
    return result == SQLITE_BUSY && is_exclusive && (!guards_snapshots || locks->is_evicting)
               ? take_shared(file, first, count)
               : result;
}

void writer_locks_attach(struct writer_locks *locks, sqlite3 *sqlite)
{
    sqlite3_file *file = database_file(sqlite);
    locks->original = file->pMethods;
    locks->methods = *file->pMethods;
    locks->methods.xLock = lock_file;
    locks->methods.xUnlock = unlock_file;
    locks->methods.xShmLock = lock_shm;
    file->pMethods = &locks->methods;
    locks->is_opening = true;
}

void writer_locks_end_opening(struct writer_locks *locks, bool may_have_early_readers)
{
    locks->is_opening = false;
    locks->has_early_readers = may_have_early_readers;
    early_readers_remain(locks);
}
