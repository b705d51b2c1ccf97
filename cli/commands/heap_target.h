/* Readies a program for `record --kind alloc`. */
#pragma once

#include "cli/commands/record_session.h"

/* Fails for a program whose malloc cannot be followed. With an empty command, it checks the program of options->pid. */
struct error *heap_target_check(const struct record_session_options *options, char **command);
/* Sets the environment that the command will get. */
struct error *heap_target_preload(const struct record_session_options *options, const char *database);
