#include "cli/commands/command.h"

#include "cli/commands/heap_fallback.h"
#include "cli/commands/help.h"
#include "cli/commands/mcp.h"
#include "cli/commands/on_host.h"
#include "cli/commands/serve.h"
#include "cli/commands/spelling.h"
#include "cli/remote/hosts.h"
#include "common/progress.h"

const struct command *const commands[] = {
    &why_command,    &tree_command,
    &flat_command,   &diff_command,
    &stacks_command, &ps_command,
    &labels_command, &timeline_command,
    &events_command, &mark_command,
    &spans_command,  &annotate_command,
    &top_command,    &flame_command,
    &web_command,    &threads_command,
    &record_command, &export_command,
    &push_command,   &sql_command,
    &lookup_command, &symbolize_command,
    &status_command, &doctor_command,
    &mcp_command,    NULL,
};

/* Those that are listed after the shared option of that name. The name "" gives those that come first. */
static void add_own_options(struct option_list *list, const struct command *command, const char *after)
{
    for (const struct command_option *option = command->own.rows; option && option->name; option++)
        if (!strcmp(option->after ? option->after : "", after))
            vector_push(list, *option);
}

struct option_list command_options(const struct command *command)
{
    struct option_list list = {0};
    add_own_options(&list, command, "");
    for (const struct command_option *option = shared_options(); option->name; option++) {
        if (command_shares(command, option))
            vector_push(&list, *option);
        add_own_options(&list, command, option->name);
    }
    return list;
}

static int wrong_usage(struct error *error)
{
    error_report(error);
    return EXIT_USAGE;
}

static struct error *unknown_command(const char *name)
{
    if (*name == '-')
        return error_new("a command must come before %s; `fprofctl --help` lists them", name);
    struct spelling spelling = {.typed = name};
    for (const struct command *const *command = commands; *command; command++)
        spelling_consider(&spelling, (*command)->name);
    if (spelling.nearest)
        return error_new("unknown command '%s'; did you mean '%s'?", name, spelling.nearest);
    return error_new("unknown command '%s'; `fprofctl --help` lists them", name);
}

static bool shows_progress(const struct command *command, const struct invocation *invocation)
{
    if (command->shows_progress)
        return command->shows_progress(invocation);
    return (command->options & OPTIONS_SELECT) && (command->options & OPTIONS_REPORT);
}

static struct error *run_here(struct invocation *invocation, int *status)
{
    if (invocation->command->list_parts && invocation->request.hosts.count) {
        scoped(vector) struct history_parts parts = {0};
        invocation->command->list_parts(invocation, &parts);
        TRY(hosts_fetch_parts(&parts));
    }
    return run_with_heap_fallback(invocation, status);
}

int command_run(const struct command *command, int argc, char **argv)
{
    scoped(invocation) struct invocation invocation = {0};
    struct error *error = invocation_parse(command, argc, argv, &invocation);
    if (error)
        return error->code == ENODATA ? error_report(error) : wrong_usage(error);
    if (invocation.wants_help)
        return error_report(help_print_command(command));
    int status = EXIT_SUCCESS;
    if (!runs_on_host(&invocation) && shows_progress(command, &invocation))
        progress_start();
    error = (runs_on_host(&invocation) ? on_host_run : run_here)(&invocation, &status);
    progress_stop();
    return error ? error_report(error) : status;
}

int command_main(int argc, char **argv)
{
    if (argc < 2)
        return wrong_usage(error_new("no command; try `fprofctl flat --since 10m`, or `fprofctl --help` for them all"));
    const char *name = argv[1];
    if (!strcmp(name, "--version") || !strcmp(name, "-V"))
        return error_report(help_print_version());
    if (!strcmp(name, "serve") && argc == 2)
        return error_report(serve());
    bool wants_help = !strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help");
    if (wants_help && argc == 2)
        return error_report(help_print_overview());
    if (wants_help && !strcmp(argv[2], "options"))
        return error_report(help_print_options());
    if (wants_help)
        name = argv[2];
    for (const struct command *const *command = commands; *command; command++)
        if (!strcmp((*command)->name, name))
            return wants_help ? error_report(help_print_command(*command)) : command_run(*command, argc - 1, argv + 1);
    return wrong_usage(unknown_command(name));
}
