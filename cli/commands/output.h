/* Where -o sends what a command makes: to a file that appears whole or not at all, or else to standard output. */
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
