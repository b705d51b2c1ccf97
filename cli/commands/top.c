#include "cli/commands/command.h"
#include "cli/render/screen.h"

static struct error *check_top(const struct request *request)
{
    if (!screen_is_terminal() || !isatty(STDIN_FILENO))
        return error_new("top needs a terminal; in a script or a pipe, use `fprofctl ps` or `fprofctl flat`");
    return request->query.splits.count > 1 ? error_new("top lists one kind of group at a time; give --split one")
                                           : NULL;
}

static struct error *run_top(struct request *request, int *status __attribute__((unused)))
{
    return command_hand_over("fprof-top", request);
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch live: processes, their functions, then callers and callees",
    .examples = "  fprofctl top\n"
                "  fprofctl top --unit nginx --split thread --window 1m\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_TOP,
    .default_split = "process",
    .check = check_top,
    .run = run_top,
};
