#include "schema/format/eviction.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/memory.h"
#include "schema/format/control.h"

#define SUFFIX ".evictions"
#define LOOK_INTERVAL (10 * MILLISECOND)
/* The coarse clock lags by up to 10 ms. */
#define NOTICE_PERIOD (4 * LOOK_INTERVAL)

static int64_t count_notices(const char *path)
{
    struct stat file;
    return stat(path, &file) ? 0 : file.st_size;
}

void eviction_watch_start(struct eviction_watch *watch, const char *database)
{
    if (!watch->path)
        watch->path = path_beside_database(database, SUFFIX);
    watch->valid_until = clock_now(CLOCK_MONOTONIC_COARSE) + LOOK_INTERVAL;
    watch->notices = count_notices(watch->path);
}

struct eviction_watch eviction_watch_copy(const struct eviction_watch *watch)
{
    return (struct eviction_watch){watch->path ? xstrdup(watch->path) : NULL, watch->notices, watch->valid_until};
}

void eviction_watch_cleanup(struct eviction_watch *watch)
{
    free(take(&watch->path));
}

bool eviction_has_happened(struct eviction_watch *watch)
{
    if (!watch->path)
        return false;
    int64_t now = clock_now(CLOCK_MONOTONIC_COARSE);
    if (now < watch->valid_until)
        return false;
    if (count_notices(watch->path) != watch->notices)
        return true;
    watch->valid_until = now + LOOK_INTERVAL;
    return false;
}

struct error *eviction_give_notice(const char *database)
{
    scoped(memory) char *path = path_beside_database(database, SUFFIX);
    scoped(fd) int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    /* A hole needs no room on a disk that is full. */
    if (fd < 0 || ftruncate(fd, count_notices(path) + 1))
        return error_errno("cannot write %s", path);
    for (struct timespec left = timespec_from_ns(NOTICE_PERIOD); nanosleep(&left, &left);)
        continue;
    return NULL;
}
