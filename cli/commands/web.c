#include "cli/commands/command.h"
#include "cli/commands/comparison.h"

static struct error *run_web(struct request *request, int *status __attribute__((unused)))
{
    return command_hand_over("fprof-web", request);
}

const struct command web_command = {
    .name = "web",
    .summary = "Explore in a browser: timeline, flame graph, tables and source",
    .examples = "  fprofctl web --since 1h\n"
                "  fprofctl web -i app.db --source-dir ~/src/app --port 8080\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_REARRANGE |
               OPTIONS_DIFF | OPTIONS_SOURCE | OPTIONS_WEB,
    .check = comparison_check,
    .run = run_web,
};
