/*
 * The commands of fprofctl. To add one, define its struct command in a file of its own and list it in command.c. To add
 * an option to one, add a field to its struct of options and a row to its table, both in that file.
 */
#pragma once

#include "cli/commands/invocation.h"
#include "cli/commands/shared_options.h"
#include "schema/upkeep/excerpt.h"

enum {
    EXIT_USAGE = 2,
    EXIT_REGRESSION = 3,
};

/* The options that only one command takes. The rows fill a struct of that command's, which is `invocation->own`. */
struct own_options {
    const struct command_option *rows;
    const void *defaults;
    size_t size;
    void (*cleanup)(void *options); /* optional */
};

/* The arguments after the type initialise the defaults. */
#define OWN_OPTIONS(table, type, ...) .rows = (table), .defaults = &(const type){__VA_ARGS__}, .size = sizeof(type)

/* What -H does to a command. */
enum with_host {
    READS_HOSTS,  /* if it takes -i, each host is one more input */
    RUNS_ON_HOST, /* it runs there, and `check` and `run` are not called here */
    TAKES_NO_HOST,
};

struct command {
    const char *name;
    const char *summary;
    const char *arguments; /* as the usage line shows them; NULL if it takes none */
    const char *examples;
    unsigned options; /* the shared ones, as a mask of enum option_set */
    const char *default_split;
    enum sort_key default_sort;
    struct own_options own;
    const char *const *leaves_out; /* optional: the shared options of its sets that it does not take, and then NULL */
    bool runs_program; /* its first argument ends its options, so the program keeps its own even without `--` */
    /* `mcp` offers each command that takes OPTIONS_INPUT and OPTIONS_REPORT, unless it reads source or has this. */
    bool inspects_machine;
    enum with_host with_host;
    /*
     * Optional, for a command that scans its databases itself: the parts of history that it reads. When `run` is
     * called, each host's input has them for all kinds, with their metrics, and the events from the first to the last.
     */
    void (*list_parts)(const struct invocation *invocation, struct history_parts *out);
    /* Optional, for one that runs on a host: the text that an argument stands for here, such as standard input. */
    struct error *(*read_argument)(const char *argument, struct buffer *out);
    /* Optional. By default, the commands that select samples and print a report show a progress line. */
    bool (*shows_progress)(const struct invocation *invocation);
    /* Optional: finds wrong usage that no single option shows. */
    struct error *(*check)(const struct invocation *invocation);
    /* `status` starts at 0, and is the exit status unless there is an error. */
    struct error *(*run)(struct invocation *invocation, int *status);
};

extern const struct command diff_command, push_command, stacks_command, sql_command, threads_command, top_command,
    flame_command, web_command, labels_command, events_command, mark_command, why_command;
extern const struct command tree_command, flat_command, ps_command, export_command, record_command, status_command,
    lookup_command, symbolize_command, doctor_command, spans_command, timeline_command, annotate_command;

/* Ends with NULL. */
extern const struct command *const commands[];

static inline bool command_shares(const struct command *command, const struct command_option *shared)
{
    for (const char *const *name = command->leaves_out; name && *name; name++)
        if (!strcmp(*name, shared->name))
            return false;
    if (shared->set == OPTIONS_HOSTS)
        return command->with_host == READS_HOSTS ? command->options & OPTIONS_INPUT
                                                 : command->with_host == RUNS_ON_HOST;
    return (command->options | OPTIONS_ALWAYS) & shared->set;
}

/* Every option that the command takes, in the order of its help. The caller frees the list. */
struct option_list command_options(const struct command *command);

static inline bool runs_on_host(const struct invocation *invocation)
{
    return invocation->request.hosts.count && invocation->command->with_host == RUNS_ON_HOST;
}

/* Returns the exit status. */
int command_main(int argc, char **argv);
/* The same for one command. argv[0] is its name. */
int command_run(const struct command *command, int argc, char **argv);
/*
 * Replaces this process with another program, which gets the same arguments. So no other command loads that program's
 * libraries.
 */
struct error *command_hand_over(const char *program, char **command_line);
/* Sets the program's name, its locale and huge pages. Call it first in main. */
void command_prepare_process(void);
