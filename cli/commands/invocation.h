/* One command line, parsed. A command's `run` gets all of it, and passes each function only the part that it needs. */
#pragma once

#include "cli/commands/comparison.h"
#include "cli/commands/output.h"
#include "cli/commands/request.h"
#include "cli/commands/source_file.h"

struct command;
struct command_option;

/* An option as it was given. */
struct setting {
    const char *name, *value; /* the value is "" if the option takes none */
};

struct settings {
    VECTOR_FIELDS(struct setting);
};

struct invocation {
    const struct command *command;
    char **words;     /* from the command's name on; ends with NULL */
    char **arguments; /* the words that follow the options */
    struct settings given;
    struct string_pool texts;
    bool wants_help;

    /* The options that several commands share. */
    struct request request;
    struct base_options base;
    struct report_options report;
    struct source_options sources;
    struct paths debug_folders;

    void *own; /* the command's own options, in a struct that the command defines */
};

/* argv[0] is the command's name. An error is wrong usage, unless the inputs lack a time: its code is then ENODATA. */
struct error *invocation_parse(const struct command *command, int argc, char **argv, struct invocation *out);
/* The same, with times such as `10m` counted back from `now`. */
struct error *invocation_parse_at(int64_t now, const struct command *command, int argc, char **argv,
                                  struct invocation *out);
/* The same for the main of a program that command_hand_over has started. */
struct error *invocation_parse_handed_over(const struct command *command, int argc, char **argv,
                                           struct invocation *out);
void invocation_cleanup(struct invocation *invocation);

/* Whether the option was given with a value that starts so. "" matches any. */
bool invocation_has_option(const struct invocation *invocation, const char *name, const char *value_start);
/* Says whether the option would accept the value. */
struct error *invocation_check_value(const struct command *command, const struct command_option *option,
                                     const char *value);
/* Lets a command read its inputs many times, even if one of them is a pipe. */
struct error *invocation_hold_inputs(struct invocation *invocation);
