/*
 * An option is a row of a table. The parser, --help, the man page and the shells' completions all read the same rows.
 * A command's own rows are in its file, and those that several commands take are in shared_options.c.
 */
#pragma once

#include "cli/commands/request.h"

/*
 * The values that an option takes. Either `rows` is a table whose rows start with their name, and a row without a name
 * ends it, or `name_at` gives the names.
 */
struct choices {
    const void *rows;
    size_t row_size;
    const char *(*name_at)(size_t index);
};

#define CHOICES(table) .rows = (table), .row_size = sizeof(*(table))

static inline bool choices_exist(struct choices choices)
{
    return choices.rows || choices.name_at;
}

/* NULL just past the last choice. */
const char *choice_name(struct choices choices, size_t index);
/* Writes `a, b or c`. */
void choices_append(struct buffer *out, struct choices choices);
struct error *choices_find(struct choices choices, const char *name, size_t *index);

struct command_option;

/* `target` is the struct that the option's table fills, plus the row's offset. */
typedef struct error *option_parser(void *target, const struct command_option *option, const char *value);

#define OPTION_PARSER(name)                                                                                            \
    struct error *name(void *target, const struct command_option *option __attribute__((unused)),                      \
                       const char *value __attribute__((unused)))

/* The set of an option that only one command takes. */
enum {
    OWN = 0
};

/* A row without a name ends a table of these. */
struct command_option {
    unsigned set; /* of enum option_set, or OWN */
    char letter;
    const char *name;
    const char *value; /* its placeholder; NULL if it takes none */
    const char *help;  /* the names of the choices follow it */
    option_parser *parse;
    size_t offset;
    struct choices choices;
    const char *after; /* an own option is listed after the shared option of this name; by default, before them all */
};

struct option_list {
    VECTOR_FIELDS(struct command_option);
};

/* A row that only sets one field ends with one of these. A field of the wrong type does not compile. */
#define OPTION_SWITCH(owner, field) OPTION_FIELD(option_set_switch, bool, owner, field)
#define OPTION_TEXT(owner, field) OPTION_FIELD(option_set_text, const char *, owner, field)
#define OPTION_PATHS(owner, field) OPTION_FIELD(option_add_path, struct paths, owner, field)
#define OPTION_POSITIVE(owner, field) OPTION_FIELD(option_set_positive, uint64_t, owner, field)
#define OPTION_DURATION(owner, field) OPTION_FIELD(option_set_duration, int64_t, owner, field)
/* A duration of at least a millisecond. */
#define OPTION_INTERVAL(owner, field) OPTION_FIELD(option_set_interval, int64_t, owner, field)

/* clang-format off */
#define OPTION_FIELD(parser, type, owner, field)                                                                       \
    .parse = (parser), .offset = _Generic(((owner *)0)->field, __typeof__(type): offsetof(owner, field))
/* clang-format on */

option_parser option_set_switch, option_set_text, option_add_path, option_set_positive, option_set_duration,
    option_set_interval;

/* A whole number from `least` to UINT32_MAX. */
struct error *option_parse_number(const char *text, uint64_t least, uint64_t *out);
/* A number from 0 to `most`, with or without its `%`. */
struct error *option_parse_percent(const char *text, double most, double *out);
