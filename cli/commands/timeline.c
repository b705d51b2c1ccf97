#include "cli/commands/timeline.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>

#include "cli/commands/command.h"
#include "cli/commands/output.h"
#include "cli/commands/pipeline.h"
#include "cli/formats/database_events.h"
#include "cli/formats/database_metrics.h"
#include "cli/render/events_report.h"
#include "cli/render/screen.h"
#include "cli/render/timeline_report.h"
#include "common/clock.h"

enum {
    TERMINAL_GROUPS = 14, /* with the rest of the chart, 24 lines */
    DATA_STEPS = 100,
    CHART_STEPS_MAX = 1000,
    DATA_STEPS_MAX = 1000000,
};

static struct error *find_finest_step(const struct coverage *coverage, int64_t step, int64_t *out)
{
    /* Steps shorter than the sampling period would show the timer, not the load. */
    int64_t period = coverage->is_untimed ? 0 : MIN(coverage->total.weight / (int64_t)coverage->total.count, SECOND);
    *out = MAX(period, coverage->longest_slot);
    if (step && coverage->longest_slot && step % coverage->longest_slot)
        return error_new("part of the window is kept only in slots of %" PRId64
                         " minutes; make --step a multiple of that",
                         coverage->longest_slot / MINUTE);
    return NULL;
}

static struct error *choose_grid(struct window window, int64_t step, int64_t finest_step, bool is_chart, size_t room,
                                 struct time_grid *out)
{
    *out = step ? grid_with_step(window, step) : grid_fitted(window, finest_step, room);
    unsigned most = is_chart ? CHART_STEPS_MAX : DATA_STEPS_MAX;
    if (step && out->count > most)
        return error_new("the window has more than %u such steps; raise --step, or narrow --since and --until", most);
    return NULL;
}

/* A machine's timers and sessions start and stop all day, so a picture has those only if somebody was selected. */
static struct error *read_events(const struct request *request, struct window window, bool is_picture,
                                 struct event_log *log)
{
    struct selection selection = request->query.selection;
    selection.window = window;
    vector_each (path, &request->inputs)
        TRY(event_log_add(log, *path, &selection, false));
    if (!is_picture || selection.conditions.count)
        return NULL;
    size_t kept = 0;
    vector_each (event, &log->events)
        if (strcmp(event->type, EVENT_START) != 0 && strcmp(event->type, EVENT_STOP) != 0)
            log->events.at[kept++] = *event;
    log->events.count = kept;
    return NULL;
}

/* What a timeline is drawn from: samples, or else the groups of a metric. */
struct timeline_source {
    struct profile *profile;
    const struct query *query;
    int64_t finest_step;
    struct metric_groups *groups;
};

static void fill(struct timeline *timeline, const struct timeline_source *source, const struct metric *metric,
                 struct time_grid grid)
{
    if (metric) {
        metric_groups_fill_timeline(source->groups, (enum metric_id)(metric - metrics), timeline, grid);
        return;
    }
    if (source->query->selection.kind->lasts)
        timeline_spread(source->profile, grid);
    timeline_fill(timeline, source->profile, grid);
}

static struct error *show(const struct timeline_source *source, struct request *request,
                          const struct timeline_options *options, const struct report_options *shown_as)
{
    bool is_chart = shown_as->format->is_for_people, is_for_page = shown_as->screen;
    struct profile *profile = source->profile;
    scoped(event_log) struct event_log log = {0};
    if (options->shows_events)
        TRY(read_events(request, profile->coverage.window, is_chart || is_for_page, &log));
    if (log.events.count && is_untrimmed_on_terminal(request, shown_as))
        request->trim.limit -= EVENT_CHART_LINES;

    scoped(timeline) struct timeline timeline = {0};
    scoped(timeline_view) struct timeline_view view = {.base = {.profile = profile, .query = source->query},
                                                       .timeline = &timeline,
                                                       .events = &log.events,
                                                       .metric = options->metric};
    scoped(report) struct report report = {0};
    timeline_rank_groups(&timeline, profile, &request->trim);
    if (options->shows_rest)
        timeline_add_rest(&timeline, profile);
    struct time_grid grid = {0};
    TRY(choose_grid(profile->coverage.window, options->step, source->finest_step, is_chart,
                    is_chart ? report_chart_labels(&report, &view) : options->max_steps, &grid));
    fill(&timeline, source, options->metric, grid);
    (is_chart ? report_chart_bars : report_timeline_points)(&report, &view);
    scoped(events_view) struct events_view events = {.events = log.events.at, .count = log.events.count};
    scoped(report) struct report appendix = {0};
    report_events(&appendix, &events);
    appendix.rows_key = "events";
    /* A saved page goes to other people, and needs only these. */
    if (is_for_page)
        report_keep_keys(&appendix, (const char *[]){"time", "type", "text", "count", "unit", "program", NULL});
    report.appendix = options->shows_events ? &appendix : NULL;
    return output_render(shown_as, &report);
}

static struct error *show_samples(struct request *request, const struct timeline_options *options,
                                  const struct report_options *shown_as)
{
    request->query.keeps_samples = true;
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &(struct view){.may_be_coarse = true}};
    TRY(pipeline_load(&pipeline));
    struct timeline_source source = {&pipeline.profile, .query = &pipeline.query};
    TRY(find_finest_step(&pipeline.profile.coverage, options->step, &source.finest_step));
    return show(&source, request, options, shown_as);
}

/* Steps follow the local clock and slots do not, so a day's slot would lie in two steps. */
static int64_t longest_metric_slot(const struct request *request, int64_t step)
{
    enum tier tier = request->wants_fine ? TIER_FINE : TIER_HOUR;
    while (tier > TIER_FINE && step % tier_slot(tier))
        tier--;
    return tier_slot(tier);
}

static struct error *explain_no_metric(const struct metric_groups *groups, const struct metric *metric)
{
    struct error *error =
        groups->profile.nodes.count > 1 || metric_history_has(&groups->history, METRIC_RSS, ALL_GROUPS)
            ? error_new("there is no figure of %s for the selection: %s", metric->name, metric->lack)
            : error_new("no metrics match; fprofd reads them every 10 seconds, and a process has its own once it has "
                        "been sampled or is a minute old");
    error->code = ENODATA;
    return error;
}

static struct error *show_metric(struct request *request, const struct timeline_options *options,
                                 const struct report_options *shown_as)
{
    const struct metric *metric = options->metric;
    enum metric_id id = (enum metric_id)(metric - metrics);
    struct query query = request->query;
    struct split by_cgroup = split_by_key("cgroup");
    if (!request->has_split && metric_is_of_cgroups(id))
        query.splits = (struct split_list){.at = &by_cgroup, .count = 1};
    scoped(metric_groups) struct metric_groups groups = {0};
    profile_init(&groups.profile, (unsigned)query.splits.count);
    /* Every process has a size, which tells a figure that is missing from a selection that is empty. */
    struct metric_query wanted = {.metrics = 1U << id | 1U << METRIC_RSS,
                                  .longest_slot = longest_metric_slot(request, options->step),
                                  .steps = options->step ? 0 : DATA_STEPS};
    vector_each (path, &request->inputs)
        TRY(metric_groups_add(&groups, *path, &query, wanted, true));
    if (!metric_history_has(&groups.history, id, ALL_GROUPS))
        return explain_no_metric(&groups, metric);
    metric_groups_weigh(&groups, id, !shown_as->format->is_for_people);
    query.selection.kind = &(struct kind){metric->name, .unit = metric->is_time ? WAIT_UNIT : BYTES_UNIT,
                                          .weighs = metric->meaning, .is_timed = metric->is_time, .is_uncounted = true};
    return show(&(struct timeline_source){&groups.profile, &query, groups.history.longest_slot, &groups}, request,
                options, shown_as);
}

struct error *timeline_show(struct request *request, const struct timeline_options *options,
                            const struct report_options *shown_as)
{
    return (options->metric ? show_metric : show_samples)(request, options, shown_as);
}

static struct error *check_timeline(const struct invocation *invocation)
{
    const struct request *request = &invocation->request;
    if (!((const struct timeline_options *)invocation->own)->metric)
        return NULL;
    scoped(memory) char *option = option_finer_than_metrics(&request->query);
    if (option)
        return error_new("metrics are of whole processes and cgroups; leave out %s", option);
    if (request->query.selection.kind != kinds || request->unknown_kind || request->query.event)
        return error_new("--metric shows no samples; leave out --%s", request->query.event ? "event" : "kind");
    if (request->trim.min_count)
        return error_new("metrics have no counts of samples; use --min-percent in place of --min-count");
    vector_each (path, &request->inputs)
        if (!path_is_database(*path))
            return error_new("%s has no metrics; only fprof's databases do", *path);
    return NULL;
}

static struct error *run_timeline(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    const struct timeline_options *options = invocation->own;
    if (is_untrimmed_on_terminal(request, &invocation->report))
        request->trim.limit = TERMINAL_GROUPS;
    request->query.steps = options->step ? UINT_MAX : 2 * DATA_STEPS;
    return timeline_show(request, options, &invocation->report);
}

static OPTION_PARSER(set_metric)
{
    size_t index = 0;
    TRY(choices_find(option->choices, value, &index));
    ((struct timeline_options *)target)->metric = &metrics[index];
    return NULL;
}

static const struct command_option timeline_option_rows[] = {
    {OWN, 0, "metric", "METRIC", "chart this instead of samples: ", .parse = set_metric, .choices = {CHOICES(metrics)}},
    {OWN, 0, "step", "DURATION", "the time for each column, instead of one that fits",
     OPTION_INTERVAL(struct timeline_options, step)},
    {0},
};

const struct command timeline_command = {
    .name = "timeline",
    .summary = "Chart use over time, one row per program",
    .examples = "  fprofctl timeline --since 1h\n"
                "  fprofctl timeline --metric rss --split unit --since 1d\n"
                "  fprofctl timeline --pid 812 --split thread --focus malloc\n"
                "  fprofctl timeline --split unit --step 1m --format csv\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_FILTER | OPTIONS_BOUNDS | OPTIONS_REPORT,
    .own = {OWN_OPTIONS(timeline_option_rows, struct timeline_options, .max_steps = DATA_STEPS, .shows_events = true)},
    .default_split = "program",
    .check = check_timeline,
    .run = run_timeline,
};
