/*
 * Writes a command's result to standard output, or with -o to a file that appears whole or not at all. In each
 * function, `path` is the value of -o, or NULL if there is none.
 */
#pragma once

#include "cli/commands/paths.h"
#include "cli/commands/staged_file.h"
#include "common/buffer.h"

/* The file to write, or NULL for standard output. */
const char *output_target(const char *path);
/* Refuses to overwrite one of the inputs. */
struct error *output_check(const char *path, const struct paths *inputs);
/* A report erases the progress line before it prints. A file's bytes do not, so they must go elsewhere. */
bool output_allows_progress(const char *path);

struct output {
    struct staged_file staged;
    FILE *file;
};

struct error *output_open(struct output *output, const char *path);
struct error *output_commit(struct output *output);
void output_cleanup(struct output *output);
/* Opens, writes and commits. */
struct error *output_write(const char *path, const struct buffer *bytes);
