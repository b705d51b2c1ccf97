#include "cli/commands/diff_verdict.h"

#include <math.h>

#include "cli/analysis/process_tree.h"
#include "cli/analysis/regression.h"
#include "cli/render/screen.h"
#include "common/text.h"

enum {
    LINES_MAX = 10,
};

void verdict_cleanup(struct verdict *verdict)
{
    vector_free(&verdict->growths);
    string_pool_free(&verdict->names);
    report_cleanup(&verdict->appendix);
}

static void judge(struct verdict *verdict, const struct diff *diff, bool by_run)
{
    scoped(vector) struct growths growths = {0};
    verdict->knows_spread = regressions_find(diff, by_run, verdict->allowed_percent / 100, &growths);
    vector_each (growth, &growths) {
        const struct profile_frame *frame = &diff->after.frames.at[growth->frame];
        vector_push(&verdict->growths, {growth->frame ? string_pool_keep(&verdict->names, frame->name) : "",
                                        growth->frame ? string_pool_keep(&verdict->names, frame->module) : "",
                                        growth->share, !growth->frame, growth->is_noise});
        verdict->fails |= !growth->is_noise;
    }
}

/* Reads both sides again, with a group for each run. */
static struct error *judge_by_run(struct verdict *verdict, struct request request, const struct base_options *options)
{
    struct split split = run_split;
    request.query.splits = (struct split_list){.at = &split, .count = 1};
    scoped(comparison) struct comparison sides = {.view = {.is_flat = true}};
    /* The first reading has said all that there is to say. */
    log_mute(true);
    struct error *error = comparison_load(&sides, &request, options);
    log_mute(false);
    TRY(error);
    /* Coarse data merges brief processes, and so their runs. */
    judge(verdict, &sides.diff,
          !sides.base.profile.coverage.longest_slot && !sides.later.profile.coverage.longest_slot);
    return NULL;
}

struct error *verdict_reach(struct verdict *verdict, const struct comparison *sides, const struct base_options *options)
{
    if (!sides->later.profile.coverage.selected)
        return error_new("the later side has no samples, so --fail-over has nothing to judge; check that it ran");
    if (sides->diff.before.coverage.runs > 1 && sides->diff.after.coverage.runs > 1)
        return judge_by_run(verdict, *sides->later.request, options);
    judge(verdict, &sides->diff, false);
    return NULL;
}

static void append_growth(struct buffer *out, const struct named_growth *growth)
{
    text_append_plain(out, growth->is_total ? "the total" : growth->name);
    if (isinf(growth->share))
        buffer_put(out, " grew, and the base has nothing");
    else
        buffer_printf(out, " grew by %.1f%%%s", growth->share * 100, growth->is_total ? "" : " of the total");
}

/* A failure lists what is beyond noise, and a pass what is not. */
static void describe(const struct verdict *verdict, struct buffer *out)
{
    if (!verdict->fails)
        buffer_printf(out, "Passes: nothing grew by over %g%% and beyond noise\n", verdict->allowed_percent);
    size_t lines = 0;
    vector_each (growth, &verdict->growths) {
        if (growth->is_noise == verdict->fails || ++lines > LINES_MAX)
            continue;
        buffer_put(out, verdict->fails ? "Fails:  " : "Unsure: ");
        append_growth(out, growth);
        if (verdict->fails)
            buffer_printf(out, ", which is over %g%% and beyond noise\n", verdict->allowed_percent);
        else
            buffer_put(out, ", which may be noise; more runs or samples would tell\n");
    }
    if (lines > LINES_MAX)
        buffer_printf(out, "        and %zu more\n", lines - LINES_MAX);
}

enum growth_field {
    GROWTH_NAME,
    GROWTH_MODULE,
    GROWTH_PERCENT,
    GROWTH_IS_NOISE,
};

static struct cell read_growth(const void *context, size_t row, unsigned field)
{
    const struct named_growth *growth = &((const struct verdict *)context)->growths.at[row];
    if (field == GROWTH_IS_NOISE)
        return (struct cell){.number = growth->is_noise};
    if (field == GROWTH_PERCENT)
        return isinf(growth->share) ? (struct cell){.is_absent = true}
                                    : (struct cell){.number = llround(growth->share * 100 * 1000)};
    return (struct cell){.text = field == GROWTH_MODULE ? growth->module : growth->is_total ? "(total)" : growth->name};
}

void verdict_report(struct verdict *verdict, struct report *report, const struct report_options *shown_as)
{
    scoped(vector) struct buffer lines = {0};
    describe(verdict, &lines);
    buffer_append(&report->heading, lines.at, lines.count);
    buffer_put(&report->heading, verdict->knows_spread
                                     ? "That is for a typical run, and judges noise by the spread between runs.\n"
                                     : "That counts only sampling as noise; `record --repeat` shows how runs vary.\n");
    if (verdict->fails && !(shown_as->format->is_for_terminal && screen_is_terminal()))
        for (char *rest = buffer_text(&lines); *rest;)
            log_line("%s", strsep(&rest, "\n"));

    report_add_number(report, "fails", CELL_FLAG, verdict->fails);
    verdict->appendix = (struct report){.rows_key = "growths", .row_count = verdict->growths.count, .context = verdict};
    ADD_COLUMNS(&verdict->appendix, {NULL, "name", CELL_TEXT, GROWTH_NAME, read_growth},
                {NULL, "module", CELL_TEXT, GROWTH_MODULE, read_growth},
                {NULL, "percent", CELL_THOUSANDTHS, GROWTH_PERCENT, read_growth},
                {NULL, "is_noise", CELL_FLAG, GROWTH_IS_NOISE, read_growth});
    report->appendix = &verdict->appendix;
}
