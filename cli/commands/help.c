#include "cli/commands/help.h"

#include "cli/commands/options.h"
#include "cli/render/screen.h"

enum {
    HELP_INDENT = 23,
    HELP_WIDTH = 80,
};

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
        buffer_printf(&screen.text, "  %-9s%s\n", (*command)->name, (*command)->summary);
    buffer_put(&screen.text, "\nExamples:\n"
                             "  fprofctl ps --since 10m\n"
                             "  fprofctl tree --since 10m --pid 812\n"
                             "\n`fprofctl COMMAND --help` gives a command's options, and --version the version.\n");
    return screen_close(&screen);
}

static void append_option(struct buffer *out, const struct command_option *option)
{
    scoped(vector) struct buffer usage = {0};
    scoped(vector) struct buffer help = {0};
    buffer_printf(&usage, option->letter ? "  -%c, " : "      ", option->letter);
    buffer_printf(&usage, "--%s %s", option->name, option->value ? option->value : "");
    buffer_put(&help, option->help);
    if (option->choices.rows)
        choices_append(&help, option->choices);

    const char *left = buffer_text(&usage);
    for (const char *rest = buffer_text(&help); *rest; left = "") {
        size_t length = strlen(rest);
        while (length > HELP_WIDTH - HELP_INDENT || (rest[length] && rest[length] != ' '))
            length--;
        buffer_printf(out, "%-*s%.*s\n", HELP_INDENT, left, (int)length, rest);
        rest += length + (rest[length] == ' ');
    }
}

struct error *help_print_command(const struct command *command)
{
    struct screen screen;
    screen_open(&screen, false);
    buffer_printf(&screen.text, "Usage: fprofctl %s [OPTION]...", command->name);
    if (command->arguments)
        buffer_printf(&screen.text, " %s", command->arguments);
    buffer_printf(&screen.text, "\n%s.\n\n", command->summary);
    for (const struct command_option *option = command_options; option->name; option++)
        if (command_takes(command, option))
            append_option(&screen.text, option);
    buffer_printf(&screen.text, "\nExamples:\n%s", command->examples);
    return screen_close(&screen);
}
