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

static void append_box(struct buffer *out, struct tree_view *view, size_t row, unsigned line)
{
    const struct box *box = &view->rows->boxes.at[row];
    const struct profile_frame *frame = &view->sides.later.profile->frames.at[view->rows->rows.at[row].frame];
    /* An svg within an svg clips its name. */
    buffer_printf(
        out, "<svg x=\"%.5f%%\" width=\"%.5f%%\" y=\"%u\" height=\"%d\" data-depth=\"%u\" class=\"%s\" data-module=\"",
        100 * box->start, 100 * box->width, line * LINE, LINE - 1, view->rows->rows.at[row].depth,
        box->width < SHOWN_FROM   ? "hidden"
        : box->width < NAMED_FROM ? "narrow"
                                  : "");
    text_append_xml(out, frame->module);
    buffer_put(out, "\"><title>");
    text_append_xml(out, frame->name);
    buffer_put(out, *frame->module ? " in " : "");
    text_append_xml(out, frame->module);
    buffer_put(out, "\n");
    text_append_xml(out, flame_tip(view, row));
    buffer_printf(out, "</title><rect width=\"100%%\" height=\"100%%\" fill=\"%s\"/><text x=\"4\" y=\"13\">",
                  flame_colour(view, row));
    text_append_xml(out, frame->name);
    buffer_put(out, "</text></svg>\n");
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
    buffer_printf(
        out,
        "</svg>\n<text x=\"99%%\" y=\"%u\" text-anchor=\"end\"><tspan id=\"found\"/> <tspan id=\"search\"/></text>\n",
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
                  y + (deepest + 1) * LINE + MARGIN, flame_svg_css, buffer_text(&top), y);
    /* The root is at the top, so that a deep graph opens on its wide boxes. */
    for (size_t row = 0; row < report.row_count; row++)
        append_box(out, view, row, view->rows->rows.at[row].depth);
    buffer_printf(out, "</svg>\n<script><![CDATA[{\n%s}]]></script>\n</svg>\n", flame_svg_js);
}
