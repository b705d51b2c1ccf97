#include "packaging/reference/reference.h"

void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

void print_option_help(const struct command_option *option, const char *special)
{
    scoped(vector) struct buffer help = {0};
    buffer_put(&help, option->help);
    if (choices_exist(option->choices))
        choices_append(&help, option->choices);
    print_escaped(buffer_text(&help), special);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } forms[] = {{"man", print_man}, {"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    for (size_t i = 0; argc == 2 && i < COUNT_OF(forms); i++) {
        if (!strcmp(argv[1], forms[i].name)) {
            forms[i].print();
            return fflush(stdout) ? error_report(error_errno("cannot write")) : EXIT_SUCCESS;
        }
    }
    return error_report(error_new("give one of man, bash, zsh or fish"));
}
