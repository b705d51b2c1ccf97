/* The files that fprofd sets aside beside a database: PATH.damaged-N, with its -wal and -shm, and PATH.orphan-N. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/vector.h"

#define DAMAGED_INFIX ".damaged-"
#define ORPHAN_INFIX ".orphan-"

struct aside_file {
    char *path;
    uint64_t bytes;  /* with its WAL */
    int64_t written; /* last */
};

struct aside_files {
    VECTOR_FIELDS(struct aside_file);
};

/* The newest comes first. */
void aside_files_list(struct aside_files *out, const char *database);
void aside_files_cleanup(struct aside_files *files);
uint64_t aside_files_bytes(const struct aside_files *files);
/* Deletes the oldest, logs that with the reason, and takes it off the list. */
void aside_files_delete_oldest(struct aside_files *files, const char *reason);

bool is_named_as_damaged(const char *path);
