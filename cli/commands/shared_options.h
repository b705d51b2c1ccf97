/* The options that several commands take. Their rows fill a struct invocation. */
#pragma once

#include "cli/commands/option.h"

/* A command takes the shared options of the sets that it names. */
enum option_set {
    OPTIONS_ALWAYS = 1 << 0,
    OPTIONS_INPUT = 1 << 1,
    OPTIONS_SELECT = 1 << 2,
    OPTIONS_SPLIT = 1 << 3,
    OPTIONS_CODE = 1 << 4,
    OPTIONS_FILTER = 1 << 5,
    OPTIONS_AROUND = 1 << 6,
    OPTIONS_INVERT = 1 << 7,
    OPTIONS_COLLAPSE = 1 << 8,
    OPTIONS_TRIM = 1 << 9,
    OPTIONS_BOUNDS = 1 << 10, /* OPTIONS_TRIM without --sort */
    OPTIONS_DIFF = 1 << 11,
    OPTIONS_REPORT = 1 << 12,
    OPTIONS_SOURCE = 1 << 13,
    OPTIONS_DEBUG_FILES = 1 << 14,
    OPTIONS_CGROUP = 1 << 15, /* those of OPTIONS_SELECT that can name something that runs now */
    OPTIONS_OWN_CODE = 1 << 16,
    OPTIONS_HOSTS = 1 << 20, /* no command names it: see `with_host` in struct command */
    OPTIONS_REARRANGE = OPTIONS_AROUND | OPTIONS_INVERT,
    OPTIONS_QUERY = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_TRIM | OPTIONS_FILTER,
};

/* With one for each key of labels that has an option of its own. A row without a name ends the table. */
const struct command_option *shared_options(void);

/* Parses the value of --split, which a command's default is written as too. The keys' names go in the pool. */
struct error *split_list_parse(struct split_list *list, const char *value, struct string_pool *texts);
