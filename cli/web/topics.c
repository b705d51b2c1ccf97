#include "cli/web/topics.h"

#include <sys/param.h>

#include "cli/commands/annotate.h"
#include "cli/commands/flat.h"
#include "cli/commands/own_code.h"
#include "cli/commands/timeline.h"
#include "cli/formats/database.h"
#include "cli/render/spans_report.h"
#include "cli/render/tree_reports.h"
#include "cli/web/findings.h"
#include "common/clock.h"

#define HEAT_STEP (20 * MILLISECOND)
#define FINE_VIEW_LENGTH (5 * MINUTE)
#define UNUSED __attribute__((unused))

enum {
    TIMELINE_STEPS = 320,
    TIMELINE_GROUPS = 7,
    TABLE_ROWS = 2000,
    TREEMAP_ROWS = 1000,
    CHART_SPANS = 20000,
    BOXES = 8000,
};

static struct error *answer_timeline(struct topic_state *subject, const char *metric)
{
    subject->invocation.request.trim.limit = TIMELINE_GROUPS;
    subject->invocation.request.query.steps = TIMELINE_STEPS / 2;
    struct timeline_options options = {.max_steps = TIMELINE_STEPS, .shows_rest = true, .shows_events = true};
    size_t index = 0;
    TRY(*metric ? choices_find((struct choices){CHOICES(metrics)}, metric, &index) : NULL);
    options.metric = *metric ? &metrics[index] : NULL;
    return timeline_show(&subject->invocation.request, &options, &subject->invocation.report);
}

/* A view of single samples shows only the end of a long window. A foreign file is short, and is shown whole. */
static void keep_latest(struct request *request)
{
    struct window *window = &request->query.selection.window, stored = NO_TIME;
    vector_each (path, &request->inputs) {
        struct window extent = NO_TIME;
        error_free(database_input_extent(*path, &extent));
        stored = window_join(stored, extent);
    }
    if (stored.since < stored.until)
        window->since = MAX(window->since, MIN(window->until, stored.until) / SECOND * SECOND - FINE_VIEW_LENGTH);
}

static struct error *answer_heat(struct topic_state *subject, const char *detail UNUSED)
{
    keep_latest(&subject->invocation.request);
    struct timeline_options options = {.step = HEAT_STEP};
    return timeline_show(&subject->invocation.request, &options, &subject->invocation.report);
}

static struct error *answer_chart(struct topic_state *subject, const char *detail UNUSED)
{
    struct request *request = &subject->invocation.request;
    keep_latest(request);
    request->query.keeps_samples = true;
    own_code_prepare(request, &subject->invocation.report);
    scoped(pipeline) struct pipeline pipeline = {.request = request, .view = &(struct view){0}};
    TRY(pipeline_load(&pipeline));
    scoped(spans) struct spans spans = {0};
    spans_build(&spans, &pipeline.profile, &(struct trim){.limit = CHART_SPANS});
    struct spans_view view = {{.profile = &pipeline.profile, .query = &pipeline.query}, .spans = &spans};
    scoped(report) struct report report = {0};
    report_spans_for_chart(&report, &view);
    if (spans.count == CHART_SPANS)
        log_line("These are the longest calls; a shorter window shows more.");
    return output_render(&subject->invocation.report, &report);
}

/* With no limit, the light rows are folded. */
static struct error *answer_flat(struct topic_state *subject, struct trim trim)
{
    subject->invocation.request.trim = trim;
    subject->invocation.request.has_trim = true;
    scoped(pipeline) struct pipeline pipeline = {0};
    flat_prepare(&pipeline, &subject->invocation.request, &subject->invocation.report);
    TRY(pipeline_load(&pipeline));
    scoped(flat_report) struct flat_report flat = {0};
    flat_make_rows(&pipeline, &flat);
    if (!trim.limit && pipeline.view)
        rows_fold_tail(&pipeline.rows, &pipeline.profile, TREEMAP_ROWS);
    flat_describe(&pipeline, &flat);
    add_group_name_key(&flat.report);
    add_frame_keys(&flat.report);
    if (trim.limit && flat.report.row_count == trim.limit)
        log_line("These are the heaviest rows; --focus finds others.");
    return output_render(&subject->invocation.report, &flat.report);
}

static struct error *answer_treemap(struct topic_state *subject, const char *detail UNUSED)
{
    return answer_flat(
        subject, (struct trim){SORT_SELF, .min_count = 1, .max_depth = subject->invocation.request.trim.max_depth});
}

/*
 * The page does the sorting. Rows are picked by total, because a row with a large self has a large total too. In a
 * comparison, `lead` is the figure that comes first and has the ratio. Waits that are ranked by self
 * have no rows for their callers.
 */
static struct error *answer_table(struct topic_state *subject, const char *lead)
{
    struct comparison *sides = &subject->sides;
    enum sort_key key = strcmp(lead, "total") ? SORT_SELF : SORT_TOTAL;
    bool ranks_waits = kind_can_rank_waits(subject->invocation.request.query.selection.kind);
    if (!is_comparison(&subject->invocation.base))
        return answer_flat(subject, (struct trim){ranks_waits ? key : SORT_TOTAL, TABLE_ROWS,
                                                  .max_depth = subject->invocation.request.trim.max_depth});
    sides->view = (struct view){.may_be_coarse = true, .is_flat = true};
    own_code_prepare_flat(&subject->invocation.request, &subject->invocation.report);
    TRY(comparison_load(sides, &subject->invocation.request, &subject->invocation.base));
    diff_rank(&sides->diff, &(struct trim){SORT_TOTAL, .min_percent = 0.02}, false);
    scoped(diff_view) struct diff_view view = comparison_view(sides, sides->diff.rows, &sides->diff.changes);
    view.key = key;
    scoped(report) struct report report = {0};
    report_diff(&report, &view);
    add_frame_keys(&report);
    return output_render(&subject->invocation.report, &report);
}

static struct error *load_tree(struct topic_state *subject)
{
    own_code_prepare(&subject->invocation.request, &subject->invocation.report);
    return comparison_load_tree(&subject->sides, &subject->invocation.request, &subject->invocation.base);
}

/* The calls have the frames of the table that they stand beside. */
static struct error *load_calls(struct topic_state *subject)
{
    own_code_prepare_flat(&subject->invocation.request, &subject->invocation.report);
    return comparison_load_tree(&subject->sides, &subject->invocation.request, &subject->invocation.base);
}

static struct error *show_tree_rows(struct topic_state *subject, const struct tree_rows *rows,
                                    void (*describe)(struct report *, struct tree_view *))
{
    scoped(tree_view) struct tree_view view = {comparison_view(&subject->sides, rows->rows, &rows->changes),
                                               .rows = rows};
    scoped(report) struct report report = {0};
    describe(&report, &view);
    return output_render(&subject->invocation.report, &report);
}

static struct error *answer_flame(struct topic_state *subject, const char *zoom)
{
    static const struct trim about_a_pixel = {.min_percent = 0.05, .limit = BOXES};
    scoped(tree_rows) struct tree_rows rows = {0};
    view_flame(&subject->sides.tree, strtoull(zoom, NULL, 10),
               subject->whole_flame ? subject->whole_flame : &about_a_pixel, &rows);
    return show_tree_rows(subject, &rows, report_flame);
}

static struct error *answer_matches(struct topic_state *subject, const char *pattern)
{
    scoped(tree_rows) struct tree_rows rows = {0};
    view_matches(&subject->sides.tree, pattern, &rows);
    return show_tree_rows(subject, &rows, report_matches);
}

static struct error *answer_calls(struct topic_state *subject, const char *frame)
{
    scoped(tree_rows) struct tree_rows rows = {0};
    view_calls(&subject->sides.tree, strtoull(frame, NULL, 10), &rows);
    return rows.rows.count ? show_tree_rows(subject, &rows, report_calls)
                           : error_as_no_match(error_new("no stack of this selection has that row"));
}

static struct error *load_source(struct topic_state *subject)
{
    return annotate_load(&subject->sides.later, &subject->invocation.request, &subject->invocation.report);
}

static struct error *answer_source(struct topic_state *subject, const char *function)
{
    return error_as_no_match(
        annotate_show(&subject->sides.later, function, &subject->invocation.sources, &subject->invocation.report));
}

/* For a topic that is just what its command prints. */
static struct error *run_command(struct topic_state *subject, const char *detail UNUSED)
{
    struct invocation *invocation = &subject->invocation;
    const struct command *const *command = commands;
    while (strcmp((*command)->name, invocation->command->name) != 0)
        command++;
    invocation->own = (*command)->own.rows ? xmemdup((*command)->own.defaults, (*command)->own.size) : NULL;
    invocation->request.trim.limit = TABLE_ROWS;
    return (*command)->run(invocation, &(int){0});
}

enum {
    OWNERS = OPTIONS_INPUT | OPTIONS_SELECT,
    SAMPLES = OWNERS | OPTIONS_FILTER,
    FRAMES = SAMPLES | OPTIONS_CODE | OPTIONS_OWN_CODE,
    ROWS = FRAMES | OPTIONS_AROUND,
    GRAPH = ROWS | OPTIONS_SPLIT | OPTIONS_INVERT | OPTIONS_DIFF,
};

static const char *const of_samples[] = {"tid", "kind", "event", NULL};

const struct topic topics[] = {
    {"findings", {"why", .options = OWNERS, .leaves_out = of_samples}, findings_load, findings_answer},
    {"timeline", {"timeline", .options = SAMPLES | OPTIONS_SPLIT, "program"}, NULL, answer_timeline},
    {"metric",
     {"timeline", .options = OWNERS | OPTIONS_SPLIT, "program", .leaves_out = of_samples},
     NULL,
     answer_timeline},
    {"heat", {"timeline", .options = SAMPLES}, NULL, answer_heat},
    {"flame", {"flame", .options = GRAPH, "program"}, load_tree, answer_flame},
    {"matches", {"flame", .options = GRAPH, "program"}, load_tree, answer_matches},
    {"treemap", {"flat", .options = ROWS | OPTIONS_SPLIT}, NULL, answer_treemap},
    {"table", {"flat", .options = ROWS | OPTIONS_DIFF}, NULL, answer_table},
    {"calls", {"tree", .options = ROWS | OPTIONS_DIFF}, load_calls, answer_calls},
    {"chart", {"spans", .options = FRAMES}, NULL, answer_chart},
    {"source", {"annotate", .options = SAMPLES | OPTIONS_OWN_CODE | OPTIONS_SOURCE}, load_source, answer_source},
    {"who", {"ps", .options = SAMPLES | OPTIONS_SPLIT | OPTIONS_DIFF, "process"}, NULL, run_command},
    {"keys", {"labels", .options = OWNERS}, NULL, run_command},
    {"events", {"events", .options = OWNERS, .leaves_out = of_samples}, NULL, run_command},
    {0},
};
