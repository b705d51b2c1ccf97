#include "cli/commands/options.h"

#include <getopt.h>

#include "cli/commands/spelling.h"
#include "common/time_text.h"

enum {
    FIRST_LONG_CODE = 256
};

struct getopt_tables {
    VECTOR(struct option) words;
    struct buffer letters;
};

static void getopt_tables_cleanup(struct getopt_tables *tables)
{
    vector_free(&tables->words);
    vector_free(&tables->letters);
}

static int code_of(const struct command_option *option)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - command_options);
}

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
    /* A command to run keeps its own options, even without `--`. */
    buffer_put(&tables->letters, command->options & OPTIONS_RECORD ? "+:" : ":");
    for (const struct command_option *option = command_options; option->name; option++) {
        if (!command_takes(command, option))
            continue;
        vector_push(&tables->words,
                    {option->name, option->value ? required_argument : no_argument, NULL, code_of(option)});
        if (option->letter)
            buffer_printf(&tables->letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    vector_push(&tables->words, {0});
}

static const struct command_option *find_option(const struct command *command, int code)
{
    for (const struct command_option *option = command_options; option->name; option++)
        if (command_takes(command, option) && code_of(option) == code)
            return option;
    return NULL;
}

static struct error *unknown_option(const struct command *command, const char *argument)
{
    const struct command_option *misused = find_option(command, optopt);
    if (misused && misused->value)
        return error_new("--%s needs a value; write --%s %s", misused->name, misused->name, misused->value);
    if (misused)
        return error_new("--%s takes no value; leave it out", misused->name);
    if (optopt)
        return error_new("%s has no option -%c; see `fprofctl %s --help`", command->name, optopt, command->name);
    scoped(memory) char *typed = xstrdup(argument + strspn(argument, "-"));
    *strchrnul(typed, '=') = 0;
    struct spelling spelling = {.typed = typed};
    for (const struct command_option *option = command_options; option->name; option++)
        if (command_takes(command, option))
            spelling_consider(&spelling, option->name);
    if (spelling.nearest)
        return error_new("%s has no option --%s; did you mean --%s?", command->name, typed, spelling.nearest);
    return error_new("%s has no option --%s; see `fprofctl %s --help`", command->name, typed, command->name);
}

static struct error *finish(const struct command *command, struct request *request)
{
    if (*request->arguments && !command->arguments)
        return error_new("%s takes only options, and '%s' is not one; see `fprofctl %s --help`", command->name,
                         *request->arguments, command->name);
    const struct filters *filters = &request->query.filters;
    if (request->has_levels && !filters->around_row && !filters_mask(filters, FILTER_AROUND))
        return error_new("--levels goes with --around; add that, or use --max-depth");
    struct window *window = &request->query.selection.window;
    TRY(time_parse_window(request->since, request->until, request->now, &window->since, &window->until));
    if (!request->inputs.count && (command->options & OPTIONS_INPUT)) {
        const char *database = getenv("FPROF_DB");
        vector_push(&request->inputs, database && *database ? database : DEFAULT_DATABASE);
    }
    return command->check ? command->check(request) : NULL;
}

struct error *options_parse(const struct command *command, int argc, char **argv, struct request *request)
{
    return options_parse_at(clock_now(CLOCK_REALTIME), command, argc, argv, request);
}

struct error *options_parse_at(int64_t now, const struct command *command, int argc, char **argv,
                               struct request *request)
{
    TRY(options_set_defaults(command, request));
    request->now = now;
    scoped(getopt_tables) struct getopt_tables tables = {0};
    fill_tables(command, &tables);
    const char *letters = buffer_text(&tables.letters);
    optind = 0;
    for (int code; !request->wants_help && (code = getopt_long(argc, argv, letters, tables.words.at, NULL)) != -1;) {
        const struct command_option *option = find_option(command, code);
        if (!option)
            return unknown_option(command, argv[optind - 1]);
        if (option->value && !*optarg)
            return error_new("--%s is empty; write --%s %s", option->name, option->name, option->value);
        TRY(error_wrap(option->parse(request, option, optarg), "--%s", option->name));
        vector_push(&request->given, {option->name, option->value ? optarg : ""});
    }
    request->arguments = argv + optind;
    request->command_line = argv;
    return request->wants_help ? NULL : finish(command, request);
}

struct error *options_parse_handed_over(const struct command *command, int argc, char **argv, struct request *request)
{
    bool is_meant = argc > 1 && !strcmp(argv[1], command->name);
    if (is_meant)
        TRY(options_parse(command, argc - 1, argv + 1, request));
    return is_meant && !request->wants_help ? NULL : error_new("see `fprofctl %s --help`", command->name);
}
