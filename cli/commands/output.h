/* Where what a command makes goes: with -o to a file that appears whole or not at all, or else to standard output. */
#pragma once

#include "cli/commands/request.h"
#include "cli/commands/staged_file.h"

/* NULL for standard output. */
const char *output_target(const struct request *request);
/* Finds wrong usage. */
struct error *output_check(const struct request *request);

struct output {
    struct staged_file staged;
    FILE *file;
};

struct error *output_open(struct output *output, const struct request *request);
struct error *output_commit(struct output *output);
void output_cleanup(struct output *output);
/* All three. */
struct error *output_write(const struct request *request, const struct buffer *bytes);

bool is_untrimmed_on_terminal(const struct request *request);
/* For a tree that a person is about to read, and who set no bounds: the hot path should be on the first screen. */
void trim_for_terminal(struct request *request);

/* To the request's screen, or else to standard output or the pager. */
struct error *output_render(const struct request *request, const struct report *report);
