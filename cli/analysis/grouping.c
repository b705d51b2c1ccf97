#include "cli/analysis/grouping.h"

static struct profile_frame by_function(const struct code *code, struct buffer *scratch)
{
    (void)scratch;
    return (struct profile_frame){
        .name = code->function->name, .module = code->module->name, .origin = code->module->origin};
}

static struct profile_frame by_line(const struct code *code, struct buffer *scratch)
{
    struct profile_frame frame = by_function(code, scratch);
    if (!*code->file || !code->line)
        return frame;
    buffer_put(scratch, frame.name);
    buffer_put(scratch, " at ");
    buffer_put(scratch, basename(code->file));
    buffer_put(scratch, ":");
    buffer_decimal(scratch, code->line, 1);
    frame.bare_name = frame.name;
    frame.name = buffer_text(scratch);
    frame.file = code->file;
    frame.line = code->line;
    return frame;
}

const struct grouping groupings[] = {
    {"function", "FUNCTION", false, by_function},
    {"line", "LINE", true, by_line},
    {0},
};
