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
    scoped(contents) struct contents contents = {0};
    contents_read(&contents, &invocation);
    contents_choose_defaults(&contents, &invocation);
    return serves ? server_run(&invocation, &contents) : snapshot_write(&invocation, &contents);
}

int main(int argc, char **argv)
{
    command_prepare_process();
    return error_report(run(argc, argv));
}
