#include "daemon/capture/stuck_filesystems.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/error.h"

#define FIRST_PAUSE (5 * SECOND)
#define LONGEST_PAUSE (5 * MINUTE)

static struct stuck_filesystem *find(const struct stuck_filesystems *stuck, uint64_t id)
{
    vector_each (filesystem, stuck)
        if (filesystem->id == id)
            return filesystem;
    return NULL;
}

bool filesystem_is_avoided(const struct stuck_filesystems *stuck, uint64_t id, int64_t now)
{
    const struct stuck_filesystem *filesystem = find(stuck, id);
    return filesystem && now < filesystem->until;
}

void filesystem_note_answer(struct stuck_filesystems *stuck, uint64_t id, bool answered, const char *path)
{
    struct stuck_filesystem *filesystem = find(stuck, id);
    if (answered && filesystem)
        vector_remove(stuck, filesystem);
    if (answered)
        return;
    if (!filesystem) {
        vector_push(stuck, {.id = id});
        return;
    }
    if (!filesystem->pause)
        log_line("the filesystem of %s does not answer; its files go without names until it does", path);
    filesystem->pause = MIN(MAX(2 * filesystem->pause, FIRST_PAUSE), LONGEST_PAUSE);
    filesystem->until = clock_now(CLOCK_MONOTONIC) + filesystem->pause;
}
