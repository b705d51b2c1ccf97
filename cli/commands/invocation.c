#include "cli/commands/invocation.h"

#include <getopt.h>

#include "cli/commands/command.h"
#include "cli/commands/diff_moment.h"
#include "cli/commands/event_times.h"
#include "cli/commands/on_host.h"
#include "cli/commands/own_code.h"
#include "cli/commands/spelling.h"
#include "cli/commands/stored_kinds.h"
#include "cli/formats/database.h"
#include "cli/remote/hosts.h"
#include "common/text.h"
#include "common/time_text.h"

enum {
    FIRST_LONG_CODE = 256
};

struct getopt_tables {
    struct option_list options;
    VECTOR(struct option) words;
    struct buffer letters;
};

static void getopt_tables_cleanup(struct getopt_tables *tables)
{
    vector_free(&tables->options);
    vector_free(&tables->words);
    vector_free(&tables->letters);
}

static int code_of(const struct option_list *options, const struct command_option *option)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - options->at);
}

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
    tables->options = command_options(command);
    buffer_put(&tables->letters, command->runs_program ? "+:" : ":");
    vector_each (option, &tables->options) {
        vector_push(&tables->words, {option->name, option->value ? required_argument : no_argument, NULL,
                                     code_of(&tables->options, option)});
        if (option->letter)
            buffer_printf(&tables->letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    vector_push(&tables->words, {0});
}

static const struct command_option *find_option(const struct option_list *options, int code)
{
    vector_each (option, options)
        if (code_of(options, option) == code)
            return option;
    return NULL;
}

static struct error *unknown_option(const struct command *command, const struct option_list *options,
                                    const char *argument)
{
    const struct command_option *misused = find_option(options, optopt);
    if (misused && misused->value)
        return error_new("--%s needs a value; write --%s %s", misused->name, misused->name, misused->value);
    if (misused)
        return error_new("--%s takes no value; leave it out", misused->name);
    if (optopt)
        return error_new("%s has no option -%c; see `fprofctl %s --help`", command->name, optopt, command->name);
    scoped(memory) char *typed = xstrdup(argument + strspn(argument, "-"));
    *strchrnul(typed, '=') = 0;
    struct spelling spelling = {.typed = typed};
    vector_each (option, options)
        spelling_consider(&spelling, option->name);
    if (spelling.nearest)
        return error_new("%s has no option --%s; did you mean --%s?", command->name, typed, spelling.nearest);
    return error_new("%s has no option --%s; see `fprofctl %s --help`", command->name, typed, command->name);
}

/* A host that does not answer is a failure, and not wrong usage. */
static struct error *connect_hosts(const struct paths *hosts)
{
    struct error *error = hosts_connect(hosts->at, hosts->count);
    if (error)
        error->code = ENODATA;
    return error;
}

static struct error *finish(const struct command *command, struct invocation *invocation)
{
    struct request *request = &invocation->request;
    if (*invocation->arguments && !command->arguments)
        return error_new("%s takes only options, and '%s' is not one; see `fprofctl %s --help`", command->name,
                         *invocation->arguments, command->name);
    const struct filters *filters = &request->query.filters;
    if (request->has_levels && !filters->around_row && !filters_mask(filters, FILTER_AROUND))
        return error_new("--levels goes with --around; add that, or use --max-depth");
    TRY(own_code_check(request));
    if (runs_on_host(invocation))
        return on_host_check(invocation);
    if (!request->inputs.count && (command->options & OPTIONS_INPUT))
        vector_push(&request->inputs, default_database());
    TRY(connect_hosts(&request->hosts));
    if (!request->has_trim && (command->options & (OPTIONS_TRIM | OPTIONS_BOUNDS)))
        invocation->report.most_rows = invocation->report.format->default_rows;
    TRY(event_times_resolve(request, &invocation->base, &invocation->texts));
    struct window *window = &request->query.selection.window;
    TRY(time_parse_window(request->since, request->until, request->now, &window->since, &window->until));
    TRY(diff_moment_resolve(request, &invocation->base, &invocation->texts));
    TRY(error_wrap(request_find_kind(request), "--kind"));
    TRY(error_wrap(request_find_event(request), "--event"));
    request->query.selection.kind = kind_at_time(request->query.selection.kind, request->until);
    return command->check ? command->check(invocation) : NULL;
}

static struct error *set_defaults(const struct command *command, struct invocation *out)
{
    *out = (struct invocation){
        .command = command,
        .request.query.selection = {.kind = kinds, .window = ALL_TIME},
        .request.query.grouping = command->options & OPTIONS_CODE ? groupings : NULL,
        .request.query.filters = {.callers = 1, .callees = 1},
        .request.trim.sort = command->default_sort,
        .report.format = report_formats,
        .own = command->own.rows ? xmemdup(command->own.defaults, command->own.size) : NULL,
    };
    return command->default_split ? split_list_parse(&out->request.query.splits, command->default_split, &out->texts)
                                  : NULL;
}

static struct error *apply(struct invocation *invocation, const struct command_option *option, const char *value)
{
    void *filled = option->set == OWN ? invocation->own : invocation;
    return option->parse((char *)filled + option->offset, option, value);
}

struct error *invocation_parse(const struct command *command, int argc, char **argv, struct invocation *out)
{
    return invocation_parse_at(clock_now(CLOCK_REALTIME), command, argc, argv, out);
}

struct error *invocation_parse_at(int64_t now, const struct command *command, int argc, char **argv,
                                  struct invocation *out)
{
    TRY(set_defaults(command, out));
    out->request.now = now;
    scoped(getopt_tables) struct getopt_tables tables = {0};
    fill_tables(command, &tables);
    const char *letters = buffer_text(&tables.letters);
    optind = 0;
    for (int code; !out->wants_help && (code = getopt_long(argc, argv, letters, tables.words.at, NULL)) != -1;) {
        const struct command_option *option = find_option(&tables.options, code);
        if (!option)
            return unknown_option(command, &tables.options, argv[optind - 1]);
        if (option->value && !*optarg)
            return error_new("--%s is empty; write --%s %s", option->name, option->name, option->value);
        TRY(error_wrap(apply(out, option, optarg), "--%s", option->name));
        vector_push(&out->given, {option->name, option->value ? optarg : ""});
    }
    out->arguments = argv + optind;
    out->words = argv;
    return out->wants_help ? NULL : finish(command, out);
}

struct error *invocation_parse_handed_over(const struct command *command, int argc, char **argv, struct invocation *out)
{
    bool is_meant = argc > 1 && !strcmp(argv[1], command->name);
    if (is_meant)
        TRY(invocation_parse(command, argc - 1, argv + 1, out));
    return is_meant && !out->wants_help ? NULL : error_new("see `fprofctl %s --help`", command->name);
}

void invocation_cleanup(struct invocation *invocation)
{
    vector_free(&invocation->given);
    string_pool_free(&invocation->texts);
    request_cleanup(&invocation->request);
    vector_free(&invocation->base.inputs);
    vector_free(&invocation->sources.folders);
    vector_free(&invocation->debug_folders);
    if (invocation->own && invocation->command->own.cleanup)
        invocation->command->own.cleanup(invocation->own);
    free(take(&invocation->own));
}

bool invocation_has_option(const struct invocation *invocation, const char *name, const char *value_start)
{
    vector_each (setting, &invocation->given)
        if (!strcmp(setting->name, name) && text_starts_with(setting->value, value_start))
            return true;
    return false;
}

struct error *invocation_check_value(const struct command *command, const struct command_option *option,
                                     const char *value)
{
    scoped(invocation) struct invocation scratch = {0};
    TRY(set_defaults(command, &scratch));
    return apply(&scratch, option, value);
}

struct error *invocation_hold_inputs(struct invocation *invocation)
{
    vector_each (path, &invocation->request.inputs)
        TRY(input_hold(path, &invocation->texts));
    vector_each (path, &invocation->base.inputs)
        TRY(input_hold(path, &invocation->texts));
    return NULL;
}
