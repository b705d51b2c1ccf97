/* Each open on a filesystem that has stopped answering holds up all the others, so such a one is tried ever less often.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/vector.h"

struct stuck_filesystem {
    uint64_t id;
    int64_t pause, until;
};

struct stuck_filesystems {
    VECTOR_FIELDS(struct stuck_filesystem);
};

bool filesystem_is_avoided(const struct stuck_filesystems *stuck, uint64_t id, int64_t now);
/* One missed answer may be a busy disk, and costs nothing. */
void filesystem_note_answer(struct stuck_filesystems *stuck, uint64_t id, bool answered, const char *path);
