/* Runs a private fprofd around a command, or beside a running process. */
#pragma once

#include "cli/commands/request.h"

struct recording {
    int status;    /* to exit with */
    bool is_whole; /* if not, and there is no error, the cause has been printed */
    uint32_t runs; /* of the command */
};

/* With an empty command, records options->pid. Signals that would end fprofctl end the recording instead. */
struct error *recorder_run(const struct record_options *options, char **command, const char *database,
                           struct recording *out);
