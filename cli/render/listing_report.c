#include "cli/render/listing_report.h"

enum listing_field {
    LISTING_FUNCTION,
    LISTING_MODULE,
    LISTING_FILE,
    LISTING_LINE,
    LISTING_SOURCE,
};

static struct cell read_key(const void *context, size_t row, unsigned field)
{
    const struct listing_view *view = context;
    const struct listing_line *line = &view->lines.at[row];
    const struct profile_frame *frame = &view->base.profile->frames.at[view->base.rows.at[row].frame];
    if (field == LISTING_LINE)
        return (struct cell){.number = line->number};
    if (field == LISTING_SOURCE)
        return (struct cell){.text = line->text, .is_absent = !line->text};
    return (struct cell){.text = field == LISTING_FUNCTION ? frame->bare_name
                                 : field == LISTING_MODULE ? frame->module
                                                           : frame->file};
}

static struct cell read_shown(const void *context, size_t row, unsigned field)
{
    const struct listing_view *view = context;
    const struct listing_line *line = &view->lines.at[row];
    if (field == LISTING_LINE)
        return (struct cell){.number = line->number, .style = STYLE_FAINT, .is_absent = !line->number};
    if (line->is_remark)
        return (struct cell){.text = line->text, .style = STYLE_STRONG};
    if (!line->number)
        return (struct cell){.text = "(code with no line)", .style = STYLE_FAINT};
    return (struct cell){.text = line->text ? line->text : "",
                         .style = view->base.rows.at[row].total.count ? STYLE_PLAIN : STYLE_FAINT};
}

/* Most lines have nothing, and a blank there lets the eye find the rest. */
static struct cell read_used_share(const void *view, size_t row, unsigned which)
{
    struct cell cell = read_share(view, row, which);
    cell.is_absent = !cell.number;
    return cell;
}

void report_listing(struct report *report, const struct listing_view *view)
{
    start_report(report, &view->base, "rows");
    report->keeps_long_lines = true;
    ADD_COLUMNS(report, {NULL, "name", CELL_TEXT, LISTING_FUNCTION, read_key},
                {NULL, "module", CELL_TEXT, LISTING_MODULE, read_key},
                {NULL, "file", CELL_TEXT, LISTING_FILE, read_key}, {NULL, "line", CELL_ID, LISTING_LINE, read_key});
    add_value_keys(report);
    ADD_COLUMNS(report, {NULL, "source", CELL_TEXT, LISTING_SOURCE, read_key},
                {"SELF", NULL, CELL_PERCENT, SORT_SELF, read_used_share},
                {"TOTAL", NULL, CELL_PERCENT, SORT_TOTAL, read_used_share},
                {"", NULL, CELL_BAR, SORT_TOTAL, read_used_share}, {"LINE", NULL, CELL_ID, LISTING_LINE, read_shown},
                {"SOURCE", NULL, CELL_TEXT, LISTING_SOURCE, read_shown});
}
