/* fprof-top, which `fprofctl top` becomes. It takes the same arguments. */
#include "cli/commands/command.h"
#include "cli/top/viewer.h"

static struct error *run(int argc, char **argv)
{
    scoped(invocation) struct invocation invocation = {0};
    TRY(invocation_parse_handed_over(&top_command, argc, argv, &invocation));
    TRY(invocation_hold_inputs(&invocation));
    return viewer_run(&invocation);
}

int main(int argc, char **argv)
{
    command_prepare_process();
    return error_report(run(argc, argv));
}
