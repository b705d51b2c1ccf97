#include "cli/commands/flame.h"

#include <strings.h>

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"
#include "cli/commands/output_file.h"
#include "cli/commands/own_code.h"
#include "cli/render/flame_svg.h"
#include "cli/render/screen.h"

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && !strcasecmp(dot, suffix);
}

static bool wants_page(const char *path)
{
    return has_suffix(path, ".html") || has_suffix(path, ".htm");
}

static struct error *check_flame(const struct invocation *invocation)
{
    const struct flame_options *options = invocation->own;
    if (output_target(options->output) ? !has_suffix(options->output, ".svg") && !wants_page(options->output)
                                       : screen_is_terminal())
        return error_new("flame writes a file; give -o FILE.svg for a picture, or -o FILE.html for every view");
    TRY(comparison_check(&invocation->request, &invocation->base));
    TRY(output_check(options->output, &invocation->request.inputs));
    return output_check(options->output, &invocation->base.inputs);
}

static struct error *run_flame(struct invocation *invocation, int *status __attribute__((unused)))
{
    struct request *request = &invocation->request;
    const struct flame_options *options = invocation->own;
    if (wants_page(options->output))
        return command_hand_over("fprof-web", invocation->words);
    request->query.hides_paths = !request->has_split;
    request->wants_all_code = !request->wants_own_code;
    own_code_prepare(request, &invocation->report);
    scoped(comparison) struct comparison sides = {0};
    TRY(comparison_load_tree(&sides, request, &invocation->base));
    /* More boxes than that make a browser slow. */
    struct trim trim = request->has_trim ? request->trim : (struct trim){.min_percent = 0.002, .limit = 10000};
    scoped(tree_rows) struct tree_rows rows = {0};
    view_flame(&sides.tree, 0, &trim, &rows);
    scoped(tree_view) struct tree_view view = {comparison_view(&sides, rows.rows, &rows.changes), .rows = &rows};
    scoped(vector) struct buffer svg = {0};
    flame_svg_append(&svg, &view);
    return output_write(options->output, &svg);
}

static bool shows_progress(const struct invocation *invocation)
{
    const struct flame_options *options = invocation->own;
    return output_allows_progress(options->output);
}

static const struct command_option flame_option_rows[] = {
    {OWN, 'o', "output", "FILE", "a picture, FILE.svg, or every view, FILE.html",
     OPTION_TEXT(struct flame_options, output)},
    {0},
};

const struct command flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph, or pack every view into one web page",
    .examples = "  fprofctl flame --since 10m --unit nginx -o nginx.svg\n"
                "  fprofctl flame --since 10m --ago 1d -o evidence.html\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_REARRANGE |
               OPTIONS_OWN_CODE | OPTIONS_BOUNDS | OPTIONS_DIFF | OPTIONS_SOURCE,
    .own = {OWN_OPTIONS(flame_option_rows, struct flame_options, 0)},
    .default_split = "program",
    .shows_progress = shows_progress,
    .check = check_flame,
    .run = run_flame,
};
