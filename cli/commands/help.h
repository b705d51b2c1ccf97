/* --help and --version. */
#pragma once

#include "cli/commands/command.h"

struct error *help_print_overview(void);
struct error *help_print_command(const struct command *command);
/* The options that the views share, in full. */
struct error *help_print_options(void);
struct error *help_print_version(void);
