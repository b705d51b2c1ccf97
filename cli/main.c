#include "cli/commands/command.h"

int main(int argc, char **argv)
{
    command_prepare_process();
    return command_main(argc, argv);
}
