/* The man page's reference and the shells' completions, printed from fprofctl's tables of commands and options. */
#pragma once

#include "cli/commands/command.h"
#include "common/buffer.h"

#define each_command(command) for (const struct command *const *at_ = commands, *(command); ((command) = *at_); at_++)

/* Puts a backslash before each of the special characters. */
void print_escaped(const char *text, const char *special);
void print_option_help(const struct command_option *option, const char *special);

void print_man(void);
void print_bash(void);
void print_zsh(void);
void print_fish(void);
