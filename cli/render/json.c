/* One object: the facts, then the rows, one a line. */
#include "cli/render/numbers.h"
#include "cli/render/screen.h"
#include "common/text.h"

struct json {
    const struct report *report;
    struct screen *screen;
};

static void write_list(struct json *json, const char *items)
{
    scoped(memory) char *copy = xstrdup(items);
    buffer_put(&json->screen->text, "[");
    for (char *rest = copy; *rest;) {
        buffer_put(&json->screen->text, rest == copy ? "" : ", ");
        text_append_json(&json->screen->text, strsep(&rest, "\n"));
    }
    buffer_put(&json->screen->text, "]");
}

static void write_key(struct json *json, const char *key)
{
    struct buffer *out = &json->screen->text;
    buffer_put(out, *vector_last(out) == '{' ? "\"" : ", \"");
    buffer_put(out, key);
    buffer_put(out, "\": ");
}

/* Its key, unlike the others, is the user's. */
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

static void write_member(struct json *json, const char *key, enum cell_type type, struct cell cell)
{
    if (type == CELL_VALUE) {
        write_value(json, key, cell);
        return;
    }
    if (cell.is_absent)
        return;
    write_key(json, key);
    if (type == CELL_TEXT)
        text_append_json(&json->screen->text, cell.text);
    else if (type == CELL_LIST)
        write_list(json, cell.text);
    else
        number_append_exact(&json->screen->text, type, cell.number);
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

void json_write(const struct report *report, struct screen *screen)
{
    struct json json = {.report = report, .screen = screen};
    buffer_put(&screen->text, "{");
    vector_each (fact, &report->facts)
        write_member(&json, fact->key, fact->type, fact->cell);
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
    buffer_put(&screen->text, "]}");
    screen_end_line(screen);
}
