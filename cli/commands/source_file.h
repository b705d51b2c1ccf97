/* Reads source code. A profiled program chose the path, so only a regular file of text, up to 16 MiB, is read. */
#pragma once

#include <stdbool.h>

#include "cli/commands/md5.h"
#include "cli/commands/request.h"
#include "common/buffer.h"
#include "common/error.h"

struct source_options {
    struct paths folders;
    bool ignores_times;
    /* If set, the result is for other people: files that not everyone may read are left out, and that is noted here. */
    bool *left_out;
};

struct source_file {
    char *path;     /* where it was found */
    bool is_public; /* it is in one of the folders, or anyone may read it */
    bool is_in_given_folder;
    int64_t modified;
    int64_t folder_made; /* 0 if unknown */
    struct md5 md5;
    struct buffer text;
    VECTOR(const char *) lines;
};

/* Tries the longest trailing part of the path that any of the folders holds, and then the path itself. */
struct error *source_file_find(struct source_file *file, const char *path, const char *const *folders,
                               size_t folder_count);
void source_file_cleanup(struct source_file *file);
/* Appends a line, counted from 1, with spaces for its tabs. */
void source_file_append_line(const struct source_file *file, size_t line, struct buffer *out);
