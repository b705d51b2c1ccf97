#include "cli/commands/command.h"
#include "cli/commands/comparison.h"
#include "cli/commands/diff_verdict.h"
#include "cli/commands/output.h"
#include "cli/commands/own_code.h"

struct diff_options {
    bool is_tree, has_allowance;
    double allowed_percent;
};

static struct error *check_diff(const struct invocation *invocation)
{
    if (!is_comparison(&invocation->base))
        return error_new(
            "diff needs something to compare with; give --at, --base FILE, --base-since, --base-pid or --ago");
    return comparison_check(&invocation->request, &invocation->base);
}

static struct error *run_diff(struct invocation *invocation, int *status)
{
    struct request *request = &invocation->request;
    const struct diff_options *options = invocation->own;
    bool is_tree = options->is_tree;
    if (is_tree && !request->has_sort)
        request->trim.sort = SORT_TOTAL;
    if (is_tree)
        trim_for_terminal(request, &invocation->report);
    /* A verdict must not depend on where it is printed. */
    request->wants_all_code |= options->has_allowance;
    (is_tree ? own_code_prepare : own_code_prepare_flat)(request, &invocation->report);
    scoped(comparison) struct comparison sides = {
        .view = {.may_be_coarse = true, .is_flat = !is_tree, .trims_depth = is_tree}};
    TRY(comparison_load(&sides, request, &invocation->base));
    sides.diff.bounds_measure = sides.diff.is_percent && request->has_trim;
    diff_rank(&sides.diff, &request->trim, is_tree);
    if (!sides.diff.rows.count)
        log_line(NO_ROW_LEFT);
    scoped(diff_view) struct diff_view shown = comparison_view(&sides, sides.diff.rows, &sides.diff.changes);
    shown.is_tree = is_tree;
    scoped(report) struct report report = {0};
    report_diff(&report, &shown);
    scoped(verdict) struct verdict verdict = {.allowed_percent = options->allowed_percent};
    if (options->has_allowance) {
        TRY(verdict_reach(&verdict, &sides, &invocation->base));
        verdict_report(&verdict, &report, &invocation->report);
    }
    *status = verdict.fails ? EXIT_REGRESSION : EXIT_SUCCESS;
    return output_render(&invocation->report, &report);
}

static OPTION_PARSER(set_allowance)
{
    struct diff_options *options = target;
    options->has_allowance = true;
    return option_parse_percent(value, 10000, &options->allowed_percent);
}

static const struct command_option diff_option_rows[] = {
    {OWN, 0, "tree", NULL, "show a tree", OPTION_SWITCH(struct diff_options, is_tree), .after = "absolute"},
    {OWN, 0, "fail-over", "N%", "exit with 3 if growth is over this share of the total", .parse = set_allowance,
     .after = "absolute"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what changed between two windows, processes or files",
    .examples = "  fprofctl diff --unit api --at deploy\n"
                "  fprofctl diff --since 10m --ago 1d --unit nginx\n"
                "  fprofctl diff -i new.db --base old.db --fail-over 5%\n",
    .options = OPTIONS_QUERY | OPTIONS_CODE | OPTIONS_REARRANGE | OPTIONS_COLLAPSE | OPTIONS_OWN_CODE | OPTIONS_DIFF |
               OPTIONS_REPORT,
    .own = {OWN_OPTIONS(diff_option_rows, struct diff_options, 0)},
    .check = check_diff,
    .run = run_diff,
};
