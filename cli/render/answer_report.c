#include "cli/render/answer_report.h"

#include "common/text.h"

static struct cell read_value(const void *context, size_t row, unsigned column)
{
    const struct answer *answer = ((const struct answer_view *)context)->answer;
    struct answer_cell cell = answer->cells.at[row * answer->columns.count + column];
    return (struct cell){cell.text ? cell.text : "", cell.is_number, .is_absent = !cell.text};
}

static bool has_only_numbers(const struct answer *answer, size_t column)
{
    for (size_t cell = column; cell < answer->cells.count; cell += answer->columns.count)
        if (answer->cells.at[cell].text && !answer->cells.at[cell].is_number)
            return false;
    return true;
}

/* SQL lets two columns have one name, and JSON does not. */
static const char *title_of(struct answer_view *view, const char *name)
{
    scoped(vector) struct buffer title = {0};
    text_append_plain(&title, *name ? name : "?");
    for (size_t length = title.count, number = 2;; number++) {
        size_t known = view->titles.texts.count;
        uint32_t id = string_pool_intern(&view->titles, buffer_text(&title));
        if (id > known)
            return string_pool_text(&view->titles, id);
        title.count = length;
        buffer_printf(&title, ":%zu", number);
    }
}

void report_answer(struct report *report, struct answer_view *view)
{
    const struct answer *answer = view->answer;
    *report = (struct report){.rows_key = "rows",
                              .row_count = answer->cells.count / answer->columns.count,
                              .context = view,
                              .keeps_long_lines = true};
    for (unsigned column = 0; column < answer->columns.count; column++) {
        const char *title = title_of(view, answer->columns.at[column]);
        bool is_figure = column + 1 < answer->columns.count && has_only_numbers(answer, column);
        ADD_COLUMNS(report, {NULL, title, CELL_VALUE, column, read_value},
                    {title, NULL, is_figure ? CELL_FIGURE : CELL_TEXT, column, read_value});
    }
    if (!report->row_count)
        buffer_put(&report->heading, "No rows.\n");
}
