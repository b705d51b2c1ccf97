/* Runs one of the daemon's programs, for work that needs its code. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* What a program wrote. It is mapped, not copied, and a NUL follows it. */
struct program_output {
    char *text;
    size_t size;
};

void program_output_cleanup(struct program_output *output);

struct program_call {
    const char *name;
    VECTOR(const char *) arguments;
    const struct buffer *input;    /* or NULL */
    struct program_output *output; /* NULL lets it write to our standard output */
    int status;
};

/* If the program fails, it says why itself: that sets `status`, and is no error here. Frees the arguments. */
struct error *program_call_run(struct program_call *call);
