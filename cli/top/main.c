/* fprof-top, which `fprofctl top` becomes. It takes the same arguments. */
#include "cli/commands/options.h"
#include "cli/top/viewer.h"

static struct error *run(int argc, char **argv)
{
    scoped(request) struct request request = {0};
    TRY(options_parse_handed_over(&top_command, argc, argv, &request));
    TRY(request_hold_inputs(&request));
    return viewer_run(&request);
}

int main(int argc, char **argv)
{
    command_prepare_process();
    return error_report(run(argc, argv));
}
