/* What a request is compared with, and how. */
#pragma once

#include "cli/analysis/diff.h"
#include "cli/commands/request.h"

struct base_options {
    struct paths inputs;
    const char *since, *until, *pid, *at; /* as typed, until events have been looked up */
    int64_t ago, length;                  /* --ago and --window */
    struct diff_moment moment;            /* what `at` stands for */
    bool normalizes, is_rate, is_absolute;
};

/* The request's, with the base's process in place of its own. The caller frees the list. */
static inline struct conditions base_conditions(const struct conditions *of_request, const struct base_options *options)
{
    struct conditions conditions = {0};
    vector_each (condition, of_request)
        if (!options->pid || condition->subject != ON_PID)
            vector_push(&conditions, *condition);
    if (options->pid)
        vector_push(&conditions, condition_of_option("pid", options->pid));
    return conditions;
}
