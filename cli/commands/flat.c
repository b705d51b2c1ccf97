#include "cli/commands/flat.h"

#include "cli/commands/command.h"
#include "cli/commands/own_code.h"

const struct view flat_view = {
    .make_rows = view_flat, .add_part = view_flat_add, .describe = report_flat, .may_be_coarse = true, .is_flat = true};

/* These options say themselves which frames get the time. */
static bool chooses_frames(const struct request *request)
{
    const struct filters *filters = &request->query.filters;
    return request->trim.max_depth || filters->around_row || filters_mask(filters, FILTER_AROUND) ||
           filters_mask(filters, FILTER_IN) || filters_mask(filters, FILTER_SHOW) || filters_mask(filters, FILTER_TO);
}

void flat_prepare(struct pipeline *pipeline, struct request *request, const struct report_options *shown_as)
{
    pipeline->request = request;
    if (kind_can_rank_waits(request->query.selection.kind) && own_code_is_wanted(request, shown_as) &&
        (request->wants_own_code || !chooses_frames(request))) {
        wait_ranking_prepare(&request->query);
        return;
    }
    own_code_prepare_flat(request, shown_as);
    pipeline->view = &flat_view;
}

void flat_report_cleanup(struct flat_report *flat)
{
    report_cleanup(&flat->report);
    wait_ranking_cleanup(&flat->ranking);
}

void flat_make_rows(struct pipeline *pipeline, struct flat_report *out)
{
    const struct trim *trim = &pipeline->request->trim;
    if (pipeline->view)
        view_flat(&pipeline->profile, trim, &pipeline->rows);
    else
        wait_ranking_make(&pipeline->profile, &pipeline->query, trim, &out->ranking);
}

void flat_describe(const struct pipeline *pipeline, struct flat_report *out)
{
    out->view = (struct wait_view){pipeline_view_rows(pipeline, pipeline->view ? pipeline->rows : out->ranking.rows),
                                   &out->ranking};
    if (pipeline->view)
        report_flat(&out->report, &out->view.flat);
    else
        report_waits(&out->report, &out->view);
}

struct error *flat_show(struct pipeline *pipeline, const struct report_options *shown_as)
{
    scoped(flat_report) struct flat_report flat = {0};
    flat_make_rows(pipeline, &flat);
    flat_describe(pipeline, &flat);
    return output_render(shown_as, &flat.report);
}

static struct error *run_flat(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    /* Naming the hundreds of thousands that follow would take most of the time. */
    if (is_untrimmed_on_terminal(request, &invocation->report))
        request->trim.limit = 1000;
    scoped(pipeline) struct pipeline pipeline = {0};
    flat_prepare(&pipeline, request, &invocation->report);
    TRY(pipeline_load(&pipeline));
    return flat_show(&pipeline, &invocation->report);
}

const struct command flat_command = {
    .name = "flat",
    .summary = "Rank functions by their own time and their total",
    .examples = "  fprofctl flat --since 10m\n"
                "  fprofctl flat --unit nginx --by line --limit 20\n"
                "  fprofctl flat --unit nginx --kind offcpu\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_AROUND | OPTIONS_OWN_CODE | OPTIONS_REPORT,
    .run = run_flat,
};
