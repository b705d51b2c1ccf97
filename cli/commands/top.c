#include "cli/commands/top.h"

#include "cli/commands/command.h"
#include "cli/render/screen.h"
#include "common/clock.h"

static struct error *check_top(const struct invocation *invocation)
{
    if (!screen_is_terminal() || !isatty(STDIN_FILENO))
        return error_new("top needs a terminal; in a script or a pipe, use `fprofctl ps` or `fprofctl flat`");
    return invocation->request.query.splits.count > 1
               ? error_new("top lists one kind of group at a time; give --split one")
               : NULL;
}

static struct error *run_top(struct invocation *invocation, int *status __attribute__((unused)))
{
    return command_hand_over("fprof-top", invocation->words);
}

static const struct command_option top_option_rows[] = {
    {OWN, 0, "window", "DURATION", "how much time is shown at once (10s)",
     OPTION_INTERVAL(struct top_options, window_length)},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Watch live: processes, their functions, then callers and callees",
    .examples = "  fprofctl top\n"
                "  fprofctl top --unit nginx --split thread --window 1m\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_OWN_CODE,
    .own = {OWN_OPTIONS(top_option_rows, struct top_options, .window_length = 10 * SECOND)},
    .default_split = "process",
    .check = check_top,
    .run = run_top,
};
