#include "cli/commands/command.h"
#include "cli/commands/pipeline.h"
#include "cli/render/diff_report.h"
#include "common/time_text.h"

static struct error *base_window(const struct request *request, struct window *window)
{
    const struct diff_options *options = &request->diff;
    *window = request->query.selection.window;
    if (options->ago) {
        int64_t until = request->until ? window->until : clock_now(CLOCK_REALTIME);
        *window = (struct window){window->since - options->ago, until - options->ago};
        return NULL;
    }
    if (options->inputs.count || options->since || options->until)
        *window = ALL_TIME;
    TRY(error_wrap(
        time_parse_window(options->since, options->until, clock_now(CLOCK_REALTIME), &window->since, &window->until),
        "the base"));
    /* In one database, the base stops where the later window starts. */
    if (options->since && !options->until && !options->inputs.count &&
        request->query.selection.window.since > window->since)
        window->until = request->query.selection.window.since;
    return NULL;
}

static struct error *check_diff(const struct request *request)
{
    const struct diff_options *options = &request->diff;
    if (!options->inputs.count && !options->since && !options->until && !options->pid && !options->ago)
        return error_new("diff needs something to compare with; give --base FILE, --base-since, --base-pid or --ago");
    if (options->ago && (!request->since || options->since || options->until))
        return error_new("--ago moves the window of --since; give that, and no --base-since or --base-until");
    if (options->since && !options->until && !request->since && !options->inputs.count && !options->pid)
        return error_new("the two windows would overlap; give --since, or --base-until");
    if (options->normalizes && options->is_absolute)
        return error_new("--normalize and --absolute are different measures; give one");
    return base_window(request, &(struct window){0});
}

/* It borrows all but its conditions from the request. */
static struct error *make_base(const struct request *request, struct request *base)
{
    const struct diff_options *options = &request->diff;
    *base = *request;
    struct selection *selection = &base->query.selection;
    memset(&selection->conditions, 0, sizeof(selection->conditions));
    const struct selector *by_pid = selectors;
    while (strcmp(by_pid->name, "pid") != 0)
        by_pid++;
    vector_each (condition, &request->query.selection.conditions)
        if (!options->pid || condition->selector != by_pid)
            vector_push(&selection->conditions, *condition);
    if (options->pid)
        vector_push(&selection->conditions, {by_pid, options->pid, strtol(options->pid, NULL, 10)});
    if (options->inputs.count) {
        base->inputs.at = options->inputs.at;
        base->inputs.count = options->inputs.count;
        base->since = options->ago ? request->since : options->since;
        base->until = options->until;
    }
    base->since = options->since ? options->since : base->since;
    base->until = options->until ? options->until : base->until;
    return base_window(request, &selection->window);
}

static void borrowed_request_cleanup(struct request *base)
{
    vector_free(&base->query.selection.conditions);
}

/* What was selected used no CPU while fprofd ran, which is a fair thing to compare with. */
static bool was_idle(const struct error *error, struct pipeline *side)
{
    return error->code == ENODATA && profile_duration(&side->profile) > 0;
}

static struct error *load_both(struct pipeline *base, struct pipeline *later)
{
    TRY(error_wrap(pipeline_open(base), "the base"));
    TRY(pipeline_open(later));
    TRY(error_wrap(pipeline_match(base, later), "%s", later->inputs.at->path));
    scoped(error) struct error *no_base = error_wrap(pipeline_read(base), "the base");
    scoped(error) struct error *no_later = pipeline_read(later);
    if (no_later && (no_base || !was_idle(no_later, later)))
        return take(&no_later);
    if (no_base && !was_idle(no_base, base))
        return take(&no_base);
    TRY(filters_check_matches(&later->query.filters));
    pipeline_filter(base);
    pipeline_filter(later);
    uint32_t centre = 0;
    TRY(pipeline_find_centre(later, &centre));
    pipeline_rearrange(base, centre ? profile_frame_id(&base->profile, later->profile.frames.at[centre]) : 0);
    pipeline_rearrange(later, centre);
    return base->profile.coverage.total.count || later->profile.coverage.total.count ? NULL : error_new(NOTHING_LEFT);
}

static struct error *run_diff(struct request *request, int *status __attribute__((unused)))
{
    const struct diff_options *options = &request->diff;
    request->query.spans_versions = true;
    request->query.spans_builds = options->inputs.count;
    struct window window;
    TRY(base_window(request, &window));
    /* In one database, the later window starts by default where the base ends. */
    if (options->until && !request->since && !options->inputs.count && !options->pid &&
        !kind_is_snapshot(request->query.selection.kind) && window.until < request->query.selection.window.until)
        request->query.selection.window.since = window.until;
    if (options->is_tree && !request->has_sort)
        request->trim.sort = SORT_TOTAL;
    if (options->is_tree)
        trim_for_terminal(request);
    scoped(borrowed_request) struct request base_request = {0};
    TRY(make_base(request, &base_request));
    struct view view = {.may_be_coarse = true, .is_flat = !options->is_tree, .trims_depth = options->is_tree};
    scoped(pipeline) struct pipeline base = {.request = &base_request, .view = &view},
                                     later = {.request = request, .view = &view};
    TRY(load_both(&base, &later));

    bool has_durations = !later.query.is_untimed && later.all_know & KNOWS_DURATION &&
                         profile_duration(&base.profile) > 0 && profile_duration(&later.profile) > 0;
    scoped(diff) struct diff diff = {.measure = options->normalizes                      ? MEASURE_SHARE
                                                : has_durations && !options->is_absolute ? MEASURE_RATE
                                                                                         : MEASURE_AMOUNT};
    diff.counts_samples = !kind_is_heap(later.query.selection.kind);
    diff.merges_neighbours = later.query.grouping->neighbours == NEIGHBOURS_MERGE;
    diff_profiles(&diff, &base.profile, &later.profile, &request->trim, options->is_tree);
    if (!diff.rows.count)
        log_line(NO_ROW_LEFT);
    profile_merge_spellings(&later.profile, &base.profile);
    profile_use_spellings(&later.profile);
    struct diff_view shown = {{&later.profile, &later.query, diff.rows, false},
                              &base.profile.coverage,
                              &base.query.selection,
                              &diff,
                              request->trim.sort,
                              options->is_tree,
                              {0}};
    scoped(report) struct report report = {0};
    report_diff(&report, &shown);
    struct error *error = pipeline_render(request, &report);
    vector_free(&shown.scratch);
    return error;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what changed between two windows, processes or files",
    .examples = "  fprofctl diff --since 10m --ago 1d --unit nginx\n"
                "  fprofctl diff -i new.db --base old.db --absolute --tree\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE | OPTIONS_COLLAPSE | OPTIONS_DIFF | OPTIONS_REPORT,
    .check = check_diff,
    .run = run_diff,
};
