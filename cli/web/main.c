/* fprof-web, which `fprofctl web` and `fprofctl flame -o FILE.html` become. It takes the same arguments. */
#include "cli/commands/options.h"
#include "cli/web/server.h"
#include "cli/web/snapshot.h"

static struct error *run(int argc, char **argv)
{
    bool serves = argc > 1 && !strcmp(argv[1], web_command.name);
    scoped(request) struct request request = {0};
    TRY(options_parse_handed_over(serves ? &web_command : &flame_command, argc, argv, &request));
    TRY(request_hold_inputs(&request));
    return serves ? server_run(&request) : snapshot_write(&request);
}

int main(int argc, char **argv)
{
    command_prepare_process();
    return error_report(run(argc, argv));
}
