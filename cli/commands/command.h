/* The verbs of fprofctl. To add one, define its struct command in a file of its own and list it in command.c. */
#pragma once

#include "cli/commands/request.h"

enum {
    EXIT_USAGE = 2
};

/* A command takes the options of the sets that it names. */
enum option_set {
    OPTIONS_INPUT = 1 << 0,
    OPTIONS_SELECT = 1 << 1,
    OPTIONS_SPLIT = 1 << 2,
    OPTIONS_CODE = 1 << 3,
    OPTIONS_TRIM = 1 << 4,
    OPTIONS_REPORT = 1 << 5,
    OPTIONS_EXPORT = 1 << 6,
    OPTIONS_RECORD = 1 << 7,
    OPTIONS_LOOKUP = 1 << 8,
    OPTIONS_DEBUG_FILES = 1 << 9,
    OPTIONS_ALWAYS = 1 << 10,
    OPTIONS_PUSH = 1 << 11,
    OPTIONS_FLAME = 1 << 12,
    OPTIONS_WEB = 1 << 13,
    OPTIONS_TOP = 1 << 14,
    OPTIONS_DIFF_TREE = 1 << 15,
    OPTIONS_THREADS = 1 << 19,
    OPTIONS_FILTER = 1 << 20,
    OPTIONS_AROUND = 1 << 21,
    OPTIONS_INVERT = 1 << 22,
    OPTIONS_COLLAPSE = 1 << 23,
    OPTIONS_DIFF = 1 << 24,
    OPTIONS_BOUNDS = 1 << 25, /* OPTIONS_TRIM without --sort */
    OPTIONS_TIMELINE = 1 << 26,
    OPTIONS_SOURCE = 1 << 27,
    OPTIONS_REARRANGE = OPTIONS_AROUND | OPTIONS_INVERT,
    OPTIONS_QUERY = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_TRIM | OPTIONS_FILTER,
};

struct command {
    const char *name;
    const char *summary;
    const char *arguments; /* as the usage line shows them; NULL if it takes none */
    const char *examples;
    unsigned options;
    const char *default_split;
    enum sort_key default_sort;
    /* Optional: finds wrong usage that no single option shows. */
    struct error *(*check)(const struct request *request);
    /* `status` starts at 0, and is the exit status unless there is an error. */
    struct error *(*run)(struct request *request, int *status);
};

extern const struct command diff_command, push_command, stacks_command, sql_command, threads_command, top_command,
    flame_command, web_command;
extern const struct command tree_command, flat_command, ps_command, export_command, record_command, status_command,
    lookup_command, symbolize_command, doctor_command, spans_command, timeline_command, annotate_command;

/* Ends with NULL. */
extern const struct command *const commands[];

/* Returns the exit status. */
int command_main(int argc, char **argv);
/* Goes on as a program of its own, with the same arguments, so that no other command loads that one's libraries. */
struct error *command_hand_over(const char *program, const struct request *request);
/* For the main of fprofctl, and of such a program. */
void command_prepare_process(void);
