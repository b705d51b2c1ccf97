#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"

static struct error *run_stacks(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    if (!request->has_grouping)
        request->query.grouping = &backtrace_grouping;
    return pipeline_run(request, &(struct view){.make_rows = view_stacks, .describe = report_stacks},
                        &invocation->report);
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = "List each distinct stack with its count",
    .examples = "  fprofctl stacks --pid 812 --since 10m --limit 5\n"
                "  fprofctl stacks --focus malloc --invert --max-depth 4\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE | OPTIONS_REPORT,
    .run = run_stacks,
};
