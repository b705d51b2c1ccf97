#include "cli/render/flame_svg.h"

#include <sys/param.h>

#include "cli/render/colours.h"
#include "common/text.h"

extern const char flame_svg_css[], flame_svg_js[];

enum {
    LINE = 18,
    MARGIN = 10,
    LETTER = 8
};

/*
 * A box narrower than the first share has no name, and one narrower than the second shows only after a zoom.
 * flame_svg.js has the same two numbers.
 */
#define NAMED_FROM 0.02
#define SHOWN_FROM 0.0002

/* Opens an attribute with a share in percent. printf would take a third of the whole graph's time over these. */
static void open_share(struct buffer *out, const char *name, double share)
{
    enum {
        DECIMALS = 5,
        STEPS_IN_PERCENT = 100000
    };
    uint64_t steps = (uint64_t)(MAX(share, 0) * 100 * STEPS_IN_PERCENT + 0.5);
    buffer_put(out, name);
    buffer_put(out, "=\"");
    buffer_decimal(out, steps / STEPS_IN_PERCENT, 1);
    buffer_put(out, ".");
    buffer_decimal(out, steps % STEPS_IN_PERCENT, DECIMALS);
}

/* An svg within an svg clips its name. The tag is left open. */
static void open_box(struct buffer *out, double start, double width, unsigned depth)
{
    open_share(out, "<svg x", start);
    open_share(out, "%\" width", width);
    buffer_printf(out, "%%\" y=\"%u\" height=\"%d\" data-depth=\"%u\" class=\"%s\"", depth * LINE, LINE - 1, depth,
                  width < SHOWN_FROM   ? "hidden"
                  : width < NAMED_FROM ? "narrow"
                                       : "");
}

static void close_box(struct buffer *out, const char *colour, const char *name)
{
    buffer_put(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    buffer_put(out, colour);
    buffer_put(out, "\"/><text x=\"4\" y=\"13\">");
    text_append_xml(out, name);
    buffer_put(out, "</text></svg>\n");
}

static void append_box(struct buffer *out, struct tree_view *view, size_t row)
{
    const struct box *box = &view->rows->boxes.at[row];
    const struct profile_frame *frame = &view->sides.later.profile->frames.at[view->rows->rows.at[row].frame];
    open_box(out, box->start, box->width, view->rows->rows.at[row].depth);
    open_share(out, " data-calls", box->calls);
    if (view->sides.diff) {
        open_share(out, "\" data-before", flame_share_of_side(view, row, true));
        open_share(out, "\" data-after", flame_share_of_side(view, row, false));
    }
    buffer_put(out, "\" data-module=\"");
    text_append_xml(out, frame->module);
    buffer_put(out, "\"><title>");
    text_append_xml(out, frame->name);
    buffer_put(out, *frame->module ? " in " : "");
    text_append_xml(out, frame->module);
    buffer_put(out, "\n");
    text_append_xml(out, flame_tip(view, row));
    close_box(out, flame_colour(view, row), frame->name);
}

/* One box for the callees that are too thin to see. Those that a zoom reveals are drawn over it. */
static void append_rest(struct buffer *out, const struct tree_rows *rows, size_t caller)
{
    const struct box *box = &rows->boxes.at[caller];
    unsigned depth = rows->rows.at[caller].depth + 1;
    double shown = 0;
    for (size_t row = caller + 1;
         box->calls >= SHOWN_FROM && row < rows->rows.count && rows->rows.at[row].depth >= depth; row++)
        shown += rows->rows.at[row].depth == depth && rows->boxes.at[row].width >= SHOWN_FROM
                     ? rows->boxes.at[row].width
                     : 0;
    if (box->calls - shown < SHOWN_FROM)
        return;
    open_box(out, box->start + shown, box->calls - shown, depth);
    buffer_put(out, " data-rest=\"\"><title>calls that are each too small to draw");
    close_box(out, REST_COLOUR, "(smaller calls)");
}

/* Writes the heading and the legend, and returns the y at which they end. */
static unsigned append_top(struct buffer *out, struct buffer *heading, const struct legend_entry *legend)
{
    unsigned y = MARGIN + LINE;
    for (char *rest = buffer_text(heading); *rest; y += LINE) {
        buffer_printf(out, "<text x=\"1%%\" y=\"%u\" class=\"heading\">", y);
        text_append_xml(out, strsep(&rest, "\n"));
        buffer_put(out, "</text>\n");
    }
    buffer_printf(out, "<svg x=\"1%%\" y=\"%u\">", y - 12);
    for (size_t x = 0; legend->name; x += 30 + LETTER * strlen(legend++->name))
        buffer_printf(out,
                      "<rect x=\"%zu\" y=\"2\" width=\"11\" height=\"11\" rx=\"2\" fill=\"%s\"/><text x=\"%zu\" "
                      "y=\"12\">%s</text>",
                      x, legend->colour, x + 16, legend->name);
    buffer_printf(out,
                  "</svg>\n<text x=\"99%%\" y=\"%u\" text-anchor=\"end\"><tspan id=\"found\"/> <tspan id=\"reset\"/> "
                  "<tspan id=\"search\"/></text>\n",
                  y);
    return y + MARGIN;
}

void flame_svg_append(struct buffer *out, struct tree_view *view)
{
    scoped(report) struct report report = {0};
    report_flame(&report, view);
    unsigned deepest = 0;
    vector_each (row, &view->rows->rows)
        deepest = MAX(deepest, row->depth);
    scoped(vector) struct buffer top = {0};
    unsigned y = append_top(&top, &report.heading, view->sides.diff ? change_legend : origin_legend);
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n<style>%s</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s<svg id=\"boxes\" x=\"1%%\" "
                  "width=\"98%%\" y=\"%u\">\n",
                  y + (deepest + 2) * LINE + MARGIN, flame_svg_css, buffer_text(&top), y);
    /* The root is at the top, so that a deep graph opens on its wide boxes. */
    for (size_t row = 0; row < report.row_count; row++) {
        append_box(out, view, row);
        append_rest(out, view->rows, row);
    }
    buffer_printf(out, "</svg>\n<script><![CDATA[{\n%s}]]></script>\n</svg>\n", flame_svg_js);
}
