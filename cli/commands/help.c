#include "cli/commands/help.h"

#include "cli/render/screen.h"

enum {
    HELP_INDENT = 24,
    HELP_WIDTH = 80,
    TITLE_WIDTH = 10,
};

/* The options that views share. A view's help only names them, so that it fits a screen. */
static const struct topic {
    const char *title;
    unsigned sets;
} topics[] = {
    {"Select", OPTIONS_INPUT | OPTIONS_HOSTS | OPTIONS_SELECT},
    {"Group", OPTIONS_CODE | OPTIONS_SPLIT},
    {"Filter", OPTIONS_FILTER | OPTIONS_OWN_CODE | OPTIONS_REARRANGE},
    {"Trim", OPTIONS_TRIM | OPTIONS_COLLAPSE},
    {"Output", OPTIONS_REPORT | OPTIONS_ALWAYS},
};

static const struct topic *topic_of(const struct command_option *option)
{
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++)
        if (option->set & topic->sets)
            return topic;
    return NULL;
}

struct error *help_print_version(void)
{
    struct screen screen;
    screen_open(&screen, false);
    buffer_put(&screen.text, "fprofctl " FPROF_VERSION "\n");
    return screen_close(&screen);
}

struct error *help_print_overview(void)
{
    struct screen screen;
    screen_open(&screen, false);
    buffer_put(&screen.text, "Usage: fprofctl COMMAND [OPTION]...\n"
                             "Show what this machine was doing, and in which code.\n\n");
    for (const struct command *const *command = commands; *command; command++)
        buffer_printf(&screen.text, "  %-11s%s\n", (*command)->name, (*command)->summary);
    buffer_put(&screen.text, "\nTry `fprofctl why`, then `fprofctl tree --since 10m --pid 812`.\n"
                             "More: `fprofctl COMMAND --help`, `fprofctl help options`, `fprofctl --version`.\n");
    return screen_close(&screen);
}

static void append_option(struct buffer *out, const struct command_option *option)
{
    scoped(vector) struct buffer usage = {0};
    scoped(vector) struct buffer help = {0};
    buffer_printf(&usage, option->letter ? "  -%c, " : "      ", option->letter);
    buffer_printf(&usage, "--%s %s", option->name, option->value ? option->value : "");
    buffer_put(&help, option->help);
    if (choices_exist(option->choices))
        choices_append(&help, option->choices);

    const char *left = buffer_text(&usage);
    if (usage.count >= HELP_INDENT) {
        buffer_printf(out, "%s\n", left);
        left = "";
    }
    for (const char *rest = buffer_text(&help); *rest; left = "") {
        size_t length = strlen(rest);
        while (length > HELP_WIDTH - HELP_INDENT || (rest[length] && rest[length] != ' '))
            length--;
        buffer_printf(out, "%-*s%.*s\n", HELP_INDENT, left, (int)length, rest);
        rest += length + (rest[length] == ' ');
    }
}

struct error *help_print_options(void)
{
    struct screen screen;
    screen_open(&screen, true);
    buffer_put(&screen.text, "The options that views share. `fprofctl COMMAND --help` says which one takes.\n");
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++) {
        buffer_printf(&screen.text, "\n%s:\n", topic->title);
        for (const struct command_option *option = shared_options(); option->name; option++)
            if (topic_of(option) == topic)
                append_option(&screen.text, option);
    }
    buffer_put(&screen.text, "\n" PATTERN_HELP);
    return screen_close(&screen);
}

static void append_brief_option(struct buffer *out, const struct command_option *option)
{
    if (option->letter)
        buffer_printf(out, "-%c", option->letter);
    else
        buffer_printf(out, "--%s", option->name);
    if (choices_exist(option->choices)) {
        const char *name;
        for (size_t i = 0; (name = choice_name(option->choices, i)); i++) {
            bool fits = TITLE_WIDTH + out->count + strlen(name) + strlen("||...") <= HELP_WIDTH;
            buffer_printf(out, "%c%s", i ? '|' : ' ', fits ? name : "...");
            if (!fits)
                break;
        }
    } else if (option->value) {
        buffer_printf(out, " %s", option->value);
    }
}

static void append_topic(struct buffer *out, const struct command *command, const struct topic *topic)
{
    scoped(vector) struct buffer word = {0};
    size_t column = 0;
    for (const struct command_option *option = shared_options(); option->name; option++) {
        if (!command_shares(command, option) || topic_of(option) != topic)
            continue;
        word.count = 0;
        append_brief_option(&word, option);
        if (!column || column + 2 + word.count > HELP_WIDTH) {
            buffer_printf(out, "%s  %-*s", column ? "\n" : "", TITLE_WIDTH - 4, column ? "" : topic->title);
            column = TITLE_WIDTH - 2;
        }
        buffer_printf(out, "  %s", buffer_text(&word));
        column += 2 + word.count;
    }
    if (column)
        buffer_put(out, "\n");
}

static void append_options(struct buffer *out, const struct command *command)
{
    bool is_view = command->options & (OPTIONS_SELECT | OPTIONS_CODE);
    size_t start = out->count;
    scoped(vector) struct option_list options = command_options(command);
    vector_each (option, &options)
        if (!(is_view && topic_of(option)))
            append_option(out, option);
    if (!is_view)
        return;
    buffer_printf(out, "%sShared options, which `fprofctl help options` explains:\n", out->count > start ? "\n" : "");
    for (const struct topic *topic = topics; topic < topics + COUNT_OF(topics); topic++)
        append_topic(out, command, topic);
    if (command->options & OPTIONS_SELECT)
        buffer_put(out, TIME_HELP);
    if (command->options & OPTIONS_FILTER)
        buffer_put(out, PATTERN_HELP);
}

struct error *help_print_command(const struct command *command)
{
    struct screen screen;
    screen_open(&screen, false);
    buffer_printf(&screen.text, "Usage: fprofctl %s [OPTION]...", command->name);
    if (command->arguments)
        buffer_printf(&screen.text, " %s", command->arguments);
    buffer_printf(&screen.text, "\n%s.\n\n", command->summary);
    append_options(&screen.text, command);
    buffer_printf(&screen.text, "\nExamples:\n%s", command->examples);
    return screen_close(&screen);
}
