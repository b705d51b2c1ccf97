#include "cli/formats/exports.h"

#include "cli/formats/folded_write.h"

const struct export_format export_formats[] = {
    {"folded", folded_write},
    {0},
};
