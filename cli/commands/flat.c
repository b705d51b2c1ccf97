#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/pipeline.h"

const struct view flat_view = {
    .make_rows = view_flat, .add_part = view_flat_add, .describe = report_flat, .may_be_coarse = true, .is_flat = true};

static struct error *run_flat(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    /* Naming the hundreds of thousands that follow would take most of the time. */
    if (is_untrimmed_on_terminal(request, &invocation->report))
        request->trim.limit = 1000;
    return pipeline_run(request, &flat_view, &invocation->report);
}

const struct command flat_command = {
    .name = "flat",
    .summary = "Rank functions by their own time and their total",
    .examples = "  fprofctl flat --since 10m\n"
                "  fprofctl flat --unit nginx --by line --limit 20\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_AROUND | OPTIONS_REPORT,
    .run = run_flat,
};
