#include "cli/render/report.h"

const struct report_format report_formats[] = {
    {"table", true, table_write},
    {"json", false, json_write},
    {"csv", false, csv_write},
    {0},
};

void report_keep_keys(struct report *report, const char *const *keys)
{
    size_t kept = 0;
    vector_each (column, &report->columns) {
        column->title = NULL;
        for (const char *const *key = keys; column->key && *key; key++)
            if (!strcmp(*key, column->key))
                report->columns.at[kept++] = *column;
    }
    report->columns.count = kept;
}
