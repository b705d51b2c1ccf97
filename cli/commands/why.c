#include "cli/why/why.h"

#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/why/why_report.h"

struct why_options {
    uint64_t limit;
};

static struct error *check_why(const struct invocation *invocation)
{
    vector_each (condition, &invocation->request.query.selection.conditions)
        if (condition_is_on_samples(condition) || condition->subject == ON_TID)
            return error_new("why looks at whole processes; leave out --%s %s", condition->option, condition->argument);
    vector_each (path, &invocation->request.inputs)
        if (!path_is_database(*path))
            return error_new(
                "why needs a history, and %s is no database of fprof's; `fprofctl diff` compares two files", *path);
    return NULL;
}

static void list_parts(const struct invocation *invocation, struct history_parts *out)
{
    why_list_parts(invocation->request.query.selection.window, invocation->request.now, invocation->request.wants_fine,
                   out);
}

static struct error *run_why(struct invocation *invocation, int *status __attribute__((unused)))
{
    const struct why_options *options = invocation->own;
    const struct request *request = &invocation->request;
    scoped(why) struct why why = {0};
    TRY(why_find(&why, &(struct why_request){request->inputs.at, request->inputs.count, &request->query.selection,
                                             options->limit, request->wants_fine}));
    scoped(why_view) struct why_view view = {.why = &why};
    scoped(report) struct report report = {0};
    report_why(&report, &view);
    return output_render(&invocation->report, &report);
}

static const struct command_option why_option_rows[] = {
    {OWN, 0, "limit", "N", "only the N weightiest findings", OPTION_POSITIVE(struct why_options, limit)},
    {0},
};

const struct command why_command = {
    .name = "why",
    .summary = "Say what changed, when, whose it was, and in which code",
    .examples = "  fprofctl why\n"
                "  fprofctl why --since 1d --unit api\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_REPORT,
    .leaves_out = (const char *const[]){"tid", "kind", "event", NULL}, /* It looks at whole processes, and all kinds. */
    .own = {OWN_OPTIONS(why_option_rows, struct why_options, .limit = 10)},
    .list_parts = list_parts,
    .check = check_why,
    .run = run_why,
};
