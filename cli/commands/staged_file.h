/*
 * A file that is made in a private folder. It is then moved into place whole, or deleted with all else in the folder.
 */
#pragma once

#include "common/error.h"

struct staged_file {
    char *folder;
    char *path; /* for the caller to create */
    const char *target;
};

/* With no target, the file is only for the life of the command. */
struct error *staged_file_open(struct staged_file *file, const char *target);
/* Deletes the file if a signal ends the command. It works for one file at a time. */
void staged_file_drop_at_signals(const struct staged_file *file);
/* Moves the file into place. Only its owner may read it; under sudo, that is the user who ran sudo. */
struct error *staged_file_commit(struct staged_file *file);
void staged_file_cleanup(struct staged_file *file);
