/* It reads /proc/locks, because a process that opens and closes a file loses its own locks on it. */
#include "schema/format/lock_holders.h"

#include <sys/stat.h>

#include "common/id_map.h"
#include "schema/format/control.h"

enum {
    NAMED_MAX = 3
};

struct lock {
    bool is_write;
    long pid; /* not above 0 if the kernel does not say */
    uint64_t inode, first, last;
};

/* A line is `1: POSIX ADVISORY READ 12 fe:01:345 120 EOF`. One of a process that only waits has `->` in it. */
static bool parse_lock(const char *line, struct lock *out)
{
    char kind[16], mode[16], pid[16], inode[24], first[24], last[24];
    if (sscanf(line, "%*s %15s %*s %15s %15s %*[^:]:%*[^:]:%23s %23s %23s", kind, mode, pid, inode, first, last) != 6)
        return false;
    *out = (struct lock){!strcmp(mode, "WRITE"), strtol(pid, NULL, 10), strtoull(inode, NULL, 10),
                         strtoull(first, NULL, 10), strcmp(last, "EOF") ? strtoull(last, NULL, 10) : UINT64_MAX};
    return !strcmp(kind, "POSIX") || !strcmp(kind, "OFDLCK");
}

static void append_process(struct buffer *out, long pid)
{
    if (pid <= 0) {
        buffer_put(out, "a process that the kernel does not name");
        return;
    }
    char name[32];
    scoped(memory) char *path = xasprintf("/proc/%ld/comm", pid);
    scoped(file) FILE *file = fopen(path, "re");
    buffer_printf(out, "process %ld", pid);
    if (file && fgets(name, sizeof(name), file))
        buffer_printf(out, " (%.*s)", (int)strcspn(name, "\n"), name);
}

/* Devices are not compared: on btrfs and overlayfs, stat gives another than the one that is listed. */
static bool name_holders(struct buffer *out, const char *database, const char *suffix, struct lock wanted)
{
    scoped(memory) char *path = path_beside_database(database, suffix);
    scoped(file) FILE *locks = fopen("/proc/locks", "re");
    scoped(id_map) struct id_map named = {0};
    struct stat file;
    if (!locks || stat(path, &file))
        return false;
    for (char line[256]; named.count < NAMED_MAX && fgets(line, sizeof(line), locks);) {
        struct lock lock;
        if (!parse_lock(line, &lock) || lock.inode != file.st_ino || lock.is_write != wanted.is_write ||
            lock.last < wanted.first || lock.first > wanted.last || lock.pid == getpid() ||
            id_map_get(&named, (uint64_t)lock.pid))
            continue;
        buffer_put(out, named.count ? " and " : "");
        append_process(out, lock.pid);
        id_map_set(&named, (uint64_t)lock.pid, 1);
    }
    return named.count;
}

void lock_holders_name_writers(struct buffer *out, const char *database)
{
    if (!name_holders(out, database, "-shm", (struct lock){true, .first = SHM_LOCKS_AT, SHM_LOCKS_AT + SHM_LOCK_COUNT}))
        name_holders(out, database, "",
                     (struct lock){true, .first = LOCK_PENDING_AT, LOCK_SHARED_AT + LOCK_SHARED_SIZE - 1});
}

void lock_holders_name_readers(struct buffer *out, const char *database)
{
    struct lock marks = {.first = SHM_LOCKS_AT + SHM_FIRST_READ_MARK, SHM_LOCKS_AT + SHM_LOCK_COUNT - 1};
    if (!name_holders(out, database, "-shm", marks))
        name_holders(out, database, "", (struct lock){.first = LOCK_SHARED_AT, LOCK_SHARED_AT + LOCK_SHARED_SIZE - 1});
}
