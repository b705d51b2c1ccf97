/* fprof-web, which `fprofctl web` and `fprofctl flame -o FILE.html` become. It takes the same arguments. */
#include "cli/commands/command.h"
#include "cli/web/server.h"
#include "cli/web/snapshot.h"

static struct error *run(int argc, char **argv)
{
    bool serves = argc > 1 && !strcmp(argv[1], web_command.name);
    scoped(invocation) struct invocation invocation = {0};
    TRY(invocation_parse_handed_over(serves ? &web_command : &flame_command, argc, argv, &invocation));
    TRY(invocation_hold_inputs(&invocation));
    return serves ? server_run(&invocation) : snapshot_write(&invocation);
}

int main(int argc, char **argv)
{
    command_prepare_process();
    return error_report(run(argc, argv));
}
