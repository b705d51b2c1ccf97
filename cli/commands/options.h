/* Every option, as one table that both the parser and --help read. */
#pragma once

#include "cli/commands/command.h"

/* A table whose rows start with their name, and which a row without one ends. */
struct choices {
    const void *rows;
    size_t row_size;
};

struct command_option {
    enum option_set set;
    char letter;
    const char *name;
    const char *value; /* its placeholder; NULL if it takes none */
    const char *help;  /* the names of the choices follow it */
    struct error *(*parse)(struct request *request, const struct command_option *option, const char *value);
    struct choices choices;
};

/* A row without a name ends the table. */
extern const struct command_option command_options[];

static inline bool command_takes(const struct command *command, const struct command_option *option)
{
    return (command->options | OPTIONS_ALWAYS) & option->set;
}

/* NULL just past the last. */
const char *choice_name(struct choices choices, size_t index);
/* `a, b or c`. */
void choices_append(struct buffer *out, struct choices choices);

/* What a command's request holds before any option. */
struct error *options_set_defaults(const struct command *command, struct request *request);
/* argv[0] is the command's name. Any error is wrong usage. */
struct error *options_parse(const struct command *command, int argc, char **argv, struct request *request);
struct error *options_parse_at(int64_t now, const struct command *command, int argc, char **argv,
                               struct request *request);
/* The same for the arguments of a program that a command was handed over to. */
struct error *options_parse_handed_over(const struct command *command, int argc, char **argv, struct request *request);
