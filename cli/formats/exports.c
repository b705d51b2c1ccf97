#include "cli/formats/exports.h"

#include "cli/formats/chrome_write.h"
#include "cli/formats/folded_write.h"
#include "cli/formats/otlp_write.h"
#include "cli/formats/pprof_write.h"
#include "cli/formats/speedscope_write.h"

enum {
    FLUSH_SIZE = 1 << 16
};

const struct export_format export_formats[] = {
    {"folded", .write = folded_write},
    {"pprof", pprof_write, &address_grouping, {&exported_labels_split, &thread_split}, .is_binary = true},
    {"speedscope", speedscope_write, .splits = {&process_split}},
    {"chrome", chrome_write, .needs_samples = true},
    {"otlp", otlp_write, &address_grouping, {&exported_labels_split, &process_split}, .is_binary = true},
    {"db", NULL, &address_grouping, .is_binary = true, .needs_samples = true},
    {0},
};

void exported_stacks(const struct exported *exported, struct rows *out)
{
    if (trim_has_bounds(exported->trim))
        view_stacks(exported->profile, exported->trim, out);
    else
        view_stacks_unranked(exported->profile, out);
}

void exported_flush(struct buffer *text, FILE *out)
{
    if (text->count < FLUSH_SIZE)
        return;
    fwrite(text->at, 1, text->count, out);
    text->count = 0;
}
