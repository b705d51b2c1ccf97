/* --help and --version. */
#pragma once

#include "cli/commands/command.h"

struct error *help_print_overview(void);
struct error *help_print_command(const struct command *command);
struct error *help_print_version(void);
