#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/own_code.h"
#include "cli/commands/pipeline.h"
#include "cli/render/spans_report.h"

static struct error *run_spans(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    request->query.keeps_samples = request->query.wants_details = true;
    own_code_prepare(request, &invocation->report);
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &(struct view){.trims_depth = true}};
    TRY(pipeline_load(&pipeline));
    scoped(spans) struct spans spans = {0};
    spans_build(&spans, &pipeline.profile, &request->trim);
    if (!spans.count)
        log_line("no call is that long; lower --min-percent or --min-count");
    struct spans_view view = {{.profile = &pipeline.profile, .query = &pipeline.query}, &spans};
    scoped(report) struct report report = {0};
    report_spans(&report, &view, invocation->report.format->is_for_people);
    return output_render(&invocation->report, &report);
}

const struct command spans_command = {
    .name = "spans",
    .summary = "List calls in order of time, rebuilt from each thread's samples",
    .examples = "  fprofctl spans --tid 815 --since 14:05:10 --until 14:05:12 --min-count 5\n"
                "  fprofctl spans -i app.db --from handle_request --format csv >calls.csv\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_OWN_CODE | OPTIONS_BOUNDS |
               OPTIONS_REPORT,
    .run = run_spans,
};
