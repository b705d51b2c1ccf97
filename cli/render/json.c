/* One object: the facts, then the rows, one a line. */
#include "cli/render/numbers.h"
#include "cli/render/screen.h"
#include "common/text.h"

struct json {
    const struct report *report;
    struct screen *screen;
};

static void write_key(struct json *json, const char *key)
{
    struct buffer *out = &json->screen->text;
    buffer_put(out, *vector_last(out) == '{' ? "\"" : ", \"");
    buffer_put(out, key);
    buffer_put(out, "\": ");
}

/* The key of a CELL_VALUE comes from the user, so it must be escaped. */
static void write_value(struct json *json, const char *key, struct cell cell)
{
    struct buffer *out = &json->screen->text;
    buffer_put(out, *vector_last(out) == '{' ? "" : ", ");
    text_append_json(&json->screen->text, key);
    buffer_put(out, ": ");
    if (cell.is_absent || cell.number)
        buffer_put(out, cell.is_absent ? "null" : cell.text);
    else
        text_append_json(&json->screen->text, cell.text);
}

static void write_cell(struct json *json, enum cell_type type, struct cell cell)
{
    if (type == CELL_TEXT)
        text_append_json(&json->screen->text, cell.text);
    else if (type == CELL_JSON)
        buffer_put(&json->screen->text, cell.text);
    else if (type == CELL_LIST)
        text_append_json_lines(&json->screen->text, cell.text);
    else
        number_append_exact(&json->screen->text, type, cell.number);
}

static void write_member(struct json *json, const char *key, enum cell_type type, struct cell cell)
{
    if (type == CELL_VALUE || type == CELL_LABEL) {
        write_value(json, key, cell);
    } else if (!cell.is_absent) {
        write_key(json, key);
        write_cell(json, type, cell);
    }
}

/* Leaves the row's object open. */
static void write_row(struct json *json, size_t row)
{
    const struct report *report = json->report;
    struct buffer *out = &json->screen->text;
    if (*vector_last(out) != '[')
        buffer_put(out, ",");
    screen_end_line(json->screen);
    buffer_put(out, "{");
    vector_each (column, &report->columns)
        if (column->key)
            write_member(json, column->key, column->type, report_cell(report, column, row));
}

static void write_tree(struct json *json)
{
    const struct report *report = json->report;
    struct buffer *out = &json->screen->text;
    uint32_t open = 0;
    for (size_t row = 0; row < report->row_count; row++) {
        struct nesting nesting = report->nesting(report->context, row);
        if (nesting.is_remark)
            continue;
        for (; open >= nesting.depth; open--)
            buffer_put(out, "]}");
        write_row(json, row);
        write_key(json, "children");
        buffer_put(out, "[");
        open++;
    }
    for (; open; open--)
        buffer_put(out, "]}");
}

static void write_rows(const struct report *report, struct screen *screen)
{
    struct json json = {.report = report, .screen = screen};
    write_key(&json, report->rows_key);
    buffer_put(&screen->text, "[");
    if (report->nesting) {
        write_tree(&json);
    } else {
        for (size_t row = 0; row < report->row_count; row++) {
            write_row(&json, row);
            buffer_put(&screen->text, "}");
        }
    }
    buffer_put(&screen->text, "]");
}

void json_write(const struct report *report, struct screen *screen)
{
    struct json json = {.report = report, .screen = screen};
    buffer_put(&screen->text, "{");
    vector_each (fact, &report->facts)
        write_member(&json, fact->key, fact->type, fact->cell);
    if (report->appendix)
        write_rows(report->appendix, screen);
    write_rows(report, screen);
    buffer_put(&screen->text, "}");
    screen_end_line(screen);
}

static void write_page_columns(struct json *json)
{
    struct buffer *out = &json->screen->text;
    buffer_put(out, ", \"keys\": [");
    vector_each (column, &json->report->columns)
        if (column->key) {
            json_next(out);
            /* The page's script would take a label's key for one of its own. */
            scoped(memory) char *key = xasprintf("%s%s", column->type == CELL_LABEL ? "=" : "", column->key);
            text_append_json(out, key);
        }
    buffer_put(out, "], \"columns\": [");
    vector_each (column, &json->report->columns)
        if (column->title) {
            json_next(out);
            buffer_printf(out, "{\"type\": \"%s\", \"title\": ",
                          column->type == CELL_TEXT || column->type == CELL_LIST ? "text"
                          : column->type == CELL_WIDE_FIGURE                     ? "wide figure"
                          : column->type == CELL_BAR                             ? "bar"
                                                                                 : "figure");
            text_append_json(out, column->title);
            buffer_put(out, "}");
        }
    buffer_put(out, "]");
}

static void write_shown_cell(struct json *json, enum cell_type type, struct cell cell)
{
    struct buffer *out = &json->screen->text;
    if (type == CELL_LIST && !cell.is_absent) {
        text_append_json_lines(out, cell.text);
        return;
    }
    if (cell.is_absent || cell.text) {
        text_append_json(out, cell.is_absent ? "" : cell.text);
        return;
    }
    buffer_put(out, "\"");
    number_append(out, type == CELL_BAR ? CELL_PERCENT : type, cell.number);
    buffer_put(out, "\"");
}

/* Writes an array: the values of the columns that have keys, and then the table's cells as text. */
static void write_page_row(struct json *json, size_t row)
{
    struct buffer *out = &json->screen->text;
    json_next(out);
    buffer_put(out, "[");
    vector_each (column, &json->report->columns) {
        if (!column->key)
            continue;
        struct cell cell = report_cell(json->report, column, row);
        json_next(out);
        if (cell.is_absent)
            buffer_put(out, "null");
        else
            write_cell(json, column->type == CELL_LABEL ? CELL_TEXT : column->type, cell);
    }
    vector_each (column, &json->report->columns)
        if (column->title) {
            json_next(out);
            write_shown_cell(json, column->type, report_cell(json->report, column, row));
        }
    buffer_put(out, "]");
}

void json_write_for_page(const struct report *report, struct screen *screen)
{
    struct json json = {.report = report, .screen = screen};
    scoped(memory) char *heading = xasprintf("%.*s", (int)report->heading.count, (const char *)report->heading.at);
    write_key(&json, "heading");
    text_append_json_lines(&screen->text, heading);
    buffer_put(&screen->text, ", \"facts\": {");
    vector_each (fact, &report->facts)
        write_member(&json, fact->key, fact->type, fact->cell);
    buffer_put(&screen->text, "}");
    if (report->appendix)
        write_rows(report->appendix, screen);
    write_page_columns(&json);
    buffer_put(&screen->text, ", \"rows\": [");
    for (size_t row = 0; row < report->row_count; row++)
        write_page_row(&json, row);
    buffer_put(&screen->text, "]");
}
