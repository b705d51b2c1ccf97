/* Runs one of the daemon's programs, for work that needs its code. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct program_call {
    const char *name;
    VECTOR(const char *) arguments;
    const struct buffer *input; /* or NULL */
    struct buffer *output;      /* NULL to leave it ours */
    int status;
};

/* A program that fails says why itself, and that is no error here. Frees the arguments. */
struct error *program_call_run(struct program_call *call);
