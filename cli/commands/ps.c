#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"

static struct error *check_ps(const struct invocation *invocation)
{
    return invocation->request.query.splits.count ? NULL : error_new("ps needs groups to list; try --split program");
}

/* With no code read, each stack ends at its innermost group. */
static struct error *run_ps(struct invocation *invocation, int *status __attribute__((unused)))
{
    return pipeline_run(&invocation->request,
                        &(struct view){.make_rows = view_stacks, .describe = report_groups, .may_be_coarse = true},
                        &invocation->report);
}

const struct command ps_command = {
    .name = "ps",
    .summary = "List who used the CPU",
    .examples = "  fprofctl ps --since 10m\n"
                "  fprofctl ps --split unit,program --since yesterday --until today\n",
    .options = OPTIONS_QUERY | OPTIONS_REPORT,
    .default_split = "process",
    .check = check_ps,
    .run = run_ps,
};
