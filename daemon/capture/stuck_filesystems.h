/*
 * An open on a filesystem that has stopped answering holds up all other opens. So such a filesystem is tried less and
 * less often.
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
/* A single missed answer is forgiven, as the disk may only be busy. */
void filesystem_note_answer(struct stuck_filesystems *stuck, uint64_t id, bool answered, const char *path);
