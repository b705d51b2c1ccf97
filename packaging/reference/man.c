#include "packaging/reference/reference.h"

#define SCDOC_SPECIAL "\\*_"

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
    scoped(vector) struct option_list options = command_options(command);
    vector_each (option, &options)
        if (option->set == OWN)
            print_option(option);
    printf("Shared options:");
    vector_each (option, &options)
        if (option->set != OWN)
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
    for (const struct command_option *option = shared_options(); option->name; option++)
        print_option(option);
}
