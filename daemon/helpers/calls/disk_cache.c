#include "daemon/helpers/calls/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/programs.h"
#include "common/vector.h"
#include "daemon/helpers/calls/worker.h"

#define ALLOWANCE_MIN (UINT64_C(256) << 20)
/* The cache must not take the last room from the database. */
#define FREE_SPACE_MIN (UINT64_C(1) << 30)

enum {
    PARTS_OF_ALLOWANCE = 20,
    PIECE_SIZE = 64 << 10,
    ENTRY_NAME_SIZE = 17,
};

struct entry {
    char name[ENTRY_NAME_SIZE];
    int64_t used;
    uint64_t size;
};

DEFINE_CLEANUP(listing, DIR *, closedir)

static int compare_earliest_first(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->used, ((const struct entry *)right)->used);
}

/* A worker's mapping keeps the lock. Deleting a file that is mapped would free nothing. */
static int mark_in_use(int fd)
{
    flock(fd, LOCK_SH | LOCK_NB);
    return fd;
}

static bool delete_unless_in_use(int folder, const char *name)
{
    scoped(fd) int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return !flock(fd, LOCK_EX | LOCK_NB) && !unlinkat(folder, name, 0);
}

/* Deletes the files that were used longest ago. False if the rest still take more than that. */
static bool shrink_to(int folder, uint64_t size)
{
    int readable = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    scoped(listing) DIR *listing = readable < 0 ? NULL : fdopendir(readable);
    scoped(vector) VECTOR(struct entry) entries = {0};
    struct stat file;
    uint64_t kept = 0;
    for (struct dirent *found; listing && (found = readdir(listing));) {
        if (strlen(found->d_name) != ENTRY_NAME_SIZE - 1 || fstatat(folder, found->d_name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        vector_push(&entries, {.used = timespec_to_ns(file.st_mtim), .size = (uint64_t)file.st_size});
        memcpy(vector_last(&entries)->name, found->d_name, ENTRY_NAME_SIZE);
        kept += (uint64_t)file.st_size;
    }
    vector_sort(&entries, compare_earliest_first);
    vector_each (entry, &entries)
        if (kept > size && delete_unless_in_use(folder, entry->name))
            kept -= entry->size;
    return listing && kept <= size;
}

/* -1 unless it is fprofd's alone. */
static int open_folder(const struct disk_cache *cache)
{
    scoped(fd) int folder = open(cache->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    return folder >= 0 && !fstat(folder, &status) && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IWGRP | S_IWOTH))
               ? take_fd(&folder)
               : -1;
}

/* 0 if it cannot be read. */
static uint64_t hash_worker(void)
{
    scoped(memory) char *path = NULL;
    scoped(error) struct error *missing = program_find(WORKER.program, &path);
    scoped(fd) int fd = missing ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    uint64_t hash = 0;
    char piece[PIECE_SIZE];
    for (ssize_t size; (size = read(fd, piece, sizeof(piece))) > 0;)
        hash = hash_bytes(piece, (size_t)size, hash);
    return hash;
}

void disk_cache_init(struct disk_cache *cache, const char *database, uint64_t *max_size)
{
    *cache = (struct disk_cache){xasprintf("%s.cache", database), .release = hash_worker()};
    if (*max_size >= ALLOWANCE_MIN && cache->release) {
        cache->size_max = *max_size / PARTS_OF_ALLOWANCE;
        *max_size -= cache->size_max;
    }
    scoped(fd) int folder = open_folder(cache);
    if (folder >= 0)
        shrink_to(folder, cache->size_max);
}

void disk_cache_cleanup(struct disk_cache *cache)
{
    free(take(&cache->folder));
}

static int create_file(const struct disk_cache *cache, int folder, const char *name, size_t size)
{
    struct statvfs disk;
    unlinkat(folder, name, 0);
    if (size > cache->size_max / 2 || fstatvfs(folder, &disk) ||
        disk.f_bavail * disk.f_frsize < FREE_SPACE_MIN + size || !shrink_to(folder, cache->size_max - size))
        return -1;
    scoped(fd) int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && !fallocate(fd, 0, 0, (off_t)size))
        return mark_in_use(take_fd(&fd));
    unlinkat(folder, name, 0);
    return -1;
}

static int open_on_shelf(void *context, uint64_t key, size_t size)
{
    const struct cache_shelf *shelf = context;
    const struct disk_cache *cache = shelf->cache;
    if (size)
        mkdir(cache->folder, 0700);
    scoped(fd) int folder = open_folder(cache);
    if (folder < 0)
        return -1;
    const uint64_t parts[] = {cache->release, shelf->binary, key};
    char name[ENTRY_NAME_SIZE];
    snprintf(name, sizeof(name), "%016" PRIx64, hash_bytes(parts, sizeof(parts), 0));
    if (size)
        return create_file(cache, folder, name, size);
    utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW);
    return mark_in_use(openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
}

struct cache_files cache_shelf_files(const struct cache_shelf *shelf)
{
    return (struct cache_files){shelf->cache && shelf->cache->size_max ? open_on_shelf : NULL, (void *)shelf};
}
