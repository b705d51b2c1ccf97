/* A file made in a private folder, and then either moved into place whole or dropped with all that lies beside it. */
#pragma once

#include "common/error.h"

struct staged_file {
    char *folder;
    char *path; /* for the caller to create */
    const char *target;
};

/* With no target, the file is only for the life of the command. */
struct error *staged_file_open(struct staged_file *file, const char *target);
/* For a command that a signal simply ends. One file at a time. */
void staged_file_drop_at_signals(const struct staged_file *file);
/* The result is for its owner alone: under sudo, the user who ran sudo. */
struct error *staged_file_commit(struct staged_file *file);
void staged_file_cleanup(struct staged_file *file);
