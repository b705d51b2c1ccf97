#include <strings.h>

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"
#include "cli/commands/output.h"
#include "cli/render/flame_svg.h"
#include "cli/render/screen.h"

static bool has_suffix(const struct request *request, const char *suffix)
{
    const char *dot = request->output ? strrchr(request->output, '.') : NULL;
    return dot && !strcasecmp(dot, suffix);
}

static bool wants_page(const struct request *request)
{
    return has_suffix(request, ".html") || has_suffix(request, ".htm");
}

static struct error *check_flame(const struct request *request)
{
    if (output_target(request) ? !has_suffix(request, ".svg") && !wants_page(request) : screen_is_terminal())
        return error_new("flame writes a file; give -o FILE.svg for a picture, or -o FILE.html for every view");
    TRY(comparison_check(request));
    return output_check(request);
}

static struct error *run_flame(struct request *request, int *status __attribute__((unused)))
{
    if (wants_page(request))
        return command_hand_over("fprof-web", request);
    request->query.hides_paths = !request->has_split;
    scoped(comparison) struct comparison sides = {0};
    TRY(comparison_load_tree(&sides, request));
    /* More boxes than that make a browser slow. */
    struct trim trim = request->has_trim ? request->trim : (struct trim){.min_percent = 0.002, .limit = 10000};
    scoped(tree_rows) struct tree_rows rows = {0};
    view_flame(&sides.tree, 0, &trim, &rows);
    scoped(tree_view) struct tree_view view = {comparison_view(&sides, rows.rows, &rows.changes), .rows = &rows};
    scoped(vector) struct buffer svg = {0};
    flame_svg_append(&svg, &view);
    return output_write(request, &svg);
}

const struct command flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph, or pack every view into one web page",
    .examples = "  fprofctl flame --since 10m --unit nginx -o nginx.svg\n"
                "  fprofctl flame --since 10m --ago 1d -o evidence.html\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_REARRANGE |
               OPTIONS_BOUNDS | OPTIONS_DIFF | OPTIONS_SOURCE | OPTIONS_FLAME,
    .default_split = "program",
    .check = check_flame,
    .run = run_flame,
};
