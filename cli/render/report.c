#include "cli/render/report.h"

const struct report_format report_formats[] = {
    {"table", true, table_write},
    {"json", false, json_write},
    {"csv", false, csv_write},
    {0},
};
