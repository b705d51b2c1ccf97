#include "cli/commands/timeline.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>

#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/pipeline.h"
#include "cli/render/screen.h"
#include "cli/render/timeline_report.h"
#include "common/clock.h"

enum {
    TERMINAL_GROUPS = 14, /* with the rest of the chart, 24 lines */
    DATA_STEPS = 100,
    CHART_STEPS_MAX = 1000,
    DATA_STEPS_MAX = 1000000,
};

static struct error *choose_grid(const struct request *request, const struct profile *profile, size_t room,
                                 struct time_grid *out)
{
    const struct coverage *coverage = &profile->coverage;
    /* Steps shorter than the sampling period would show the timer, not the load. */
    int64_t period = coverage->is_untimed ? 0 : MIN(coverage->total.weight / (int64_t)coverage->total.count, SECOND);
    period = MAX(period, coverage->longest_slot);
    if (request->step && coverage->longest_slot && request->step % coverage->longest_slot)
        return error_new("part of the window is kept only in slots of %" PRId64
                         " minutes; make --step a multiple of that",
                         coverage->longest_slot / MINUTE);
    *out =
        request->step ? grid_with_step(coverage->window, request->step) : grid_fitted(coverage->window, period, room);
    unsigned most = request->format->is_for_people ? CHART_STEPS_MAX : DATA_STEPS_MAX;
    if (request->step && out->count > most)
        return error_new("the window has more than %u such steps; raise --step, or narrow --since and --until", most);
    return NULL;
}

struct error *timeline_show(struct request *request, size_t steps, bool shows_rest)
{
    bool is_chart = request->format->is_for_people;
    request->query.keeps_samples = true;
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &(struct view){.may_be_coarse = true}};
    TRY(pipeline_load(&pipeline));
    const struct profile *profile = &pipeline.profile;

    scoped(timeline) struct timeline timeline = {0};
    scoped(timeline_view) struct timeline_view view = {.base = {.profile = profile, .query = &pipeline.query},
                                                       .timeline = &timeline};
    scoped(report) struct report report = {0};
    timeline_rank_groups(&timeline, profile, &request->trim);
    if (shows_rest)
        timeline_add_rest(&timeline, &pipeline.profile);
    struct time_grid grid = {0};
    TRY(choose_grid(request, profile, is_chart ? report_chart_labels(&report, &view) : steps, &grid));
    if (kind_has_waits(pipeline.query.selection.kind))
        timeline_spread(&pipeline.profile, grid);
    timeline_fill(&timeline, profile, grid);
    (is_chart ? report_chart_bars : report_timeline_points)(&report, &view);
    return output_render(request, &report);
}

static struct error *run_timeline(struct request *request, int *status __attribute__((unused)))
{
    if (is_untrimmed_on_terminal(request))
        request->trim.limit = TERMINAL_GROUPS;
    request->query.steps = request->step ? UINT_MAX : 2 * DATA_STEPS;
    return timeline_show(request, DATA_STEPS, false);
}

const struct command timeline_command = {
    .name = "timeline",
    .summary = "Chart use over time, one row per program",
    .examples = "  fprofctl timeline --since 1h\n"
                "  fprofctl timeline --pid 812 --split thread --focus malloc\n"
                "  fprofctl timeline --split unit --step 1m --format csv\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_FILTER | OPTIONS_BOUNDS | OPTIONS_TIMELINE |
               OPTIONS_REPORT,
    .default_split = "program",
    .run = run_timeline,
};
