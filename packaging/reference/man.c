#include "packaging/reference/reference.h"

#define SCDOC_SPECIAL "\\*_"

static size_t count_takers(const struct command_option *option)
{
    size_t count = 0;
    each_command (command)
        count += command_takes(command, option);
    return count;
}

static void print_option(const struct command_option *option)
{
    if (option->letter)
        printf("*-%c*, ", option->letter);
    printf("*--%s*", option->name);
    if (option->value)
        printf(" _%s_", option->value);
    printf("\n\t");
    print_option_help(option, SCDOC_SPECIAL);
    puts("\n");
}

static void print_command(const struct command *command)
{
    printf("## %s %s\n\n", command->name, command->arguments ? command->arguments : "");
    print_escaped(command->summary, SCDOC_SPECIAL);
    puts(".\n");
    each_option (option, command)
        if (count_takers(option) == 1)
            print_option(option);
    printf("Shared options:");
    each_option (option, command)
        if (count_takers(option) > 1)
            printf(" *--%s*", option->name);
    printf("\n\n```\n");
    print_escaped(command->examples, "\\");
    puts("```\n");
}

void print_man(void)
{
    puts("# COMMANDS\n");
    each_command (command)
        print_command(command);
    puts("# SHARED OPTIONS\n");
    for (const struct command_option *option = command_options; option->name; option++)
        if (count_takers(option) > 1)
            print_option(option);
}
