#include <locale.h>

#include "cli/commands/command.h"

int main(int argc, char **argv)
{
    /* Output is UTF-8 whatever the user's locale, and is measured as such. */
    setlocale(LC_CTYPE, "C.UTF-8");
    return command_main(argc, argv);
}
