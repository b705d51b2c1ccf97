#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/own_code.h"
#include "cli/commands/pipeline.h"

static struct error *run_tree(struct invocation *invocation, int *status __attribute__((unused)))
{
    trim_for_terminal(&invocation->request, &invocation->report);
    own_code_prepare(&invocation->request, &invocation->report);
    return pipeline_run(
        &invocation->request,
        &(struct view){.make_rows = view_tree, .describe = report_tree, .may_be_coarse = true, .trims_depth = true},
        &invocation->report);
}

const struct command tree_command = {
    .name = "tree",
    .summary = "Show the call tree, one root per process",
    .examples = "  fprofctl tree --pid 812 --since 14:05 --until 14:10\n"
                "  fprofctl tree --split unit,program --min-percent 2\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE | OPTIONS_COLLAPSE | OPTIONS_OWN_CODE | OPTIONS_REPORT,
    .default_split = "process",
    .default_sort = SORT_TOTAL,
    .run = run_tree,
};
