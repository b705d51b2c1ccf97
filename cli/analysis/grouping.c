#include "cli/analysis/grouping.h"

#include "common/hash.h"

static struct profile_frame by_function(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    return (struct profile_frame){.name = code->function->name,
                                  .module = code->module->name,
                                  .namespace_name = code->function->namespace_name,
                                  .origin = code->module->origin};
}

struct profile_frame frame_with_place(struct profile_frame frame, const char *file, uint32_t line,
                                      struct buffer *scratch)
{
    if (!*file)
        return frame;
    buffer_put(scratch, frame.name);
    buffer_put(scratch, " at ");
    buffer_put(scratch, basename(file));
    if (line) {
        buffer_put(scratch, ":");
        buffer_decimal(scratch, line, 1);
    }
    frame.bare_name = frame.name;
    frame.name = buffer_text(scratch);
    frame.file = file;
    frame.line = line;
    return frame;
}

static struct profile_frame by_line(const struct code *code, struct buffer *scratch)
{
    return frame_with_place(by_function(code, scratch), code->line ? code->file : "", code->line, scratch);
}

static struct profile_frame by_definition(const struct code *code, struct buffer *scratch)
{
    return frame_with_place(by_function(code, scratch), code->definition_file, code->function->line, scratch);
}

static struct profile_frame by_instance(const struct code *code, struct buffer *scratch)
{
    struct profile_frame frame = by_function(code, scratch);
    frame.name = *code->function->instance ? code->function->instance : frame.name;
    return frame;
}

/* A marker is no code, and stays itself in any grouping. */
static struct profile_frame group_named(const struct code *code, const char *name, const char *otherwise)
{
    return code->module->origin == ORIGIN_MARKER ? by_function(code, NULL)
                                                 : (struct profile_frame){.name = *name ? name : otherwise};
}

static struct profile_frame by_namespace(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    return group_named(code, code->function->namespace_name, NO_NAMESPACE);
}

static struct profile_frame by_file(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    return group_named(code, code->file, NO_SOURCE);
}

static struct profile_frame by_dir(const struct code *code, struct buffer *scratch)
{
    const char *slash = strrchr(code->file, '/');
    if (slash)
        buffer_append(scratch, code->file, (size_t)(slash - code->file) + (slash == code->file));
    return group_named(code, buffer_text(scratch), *code->file ? "." : NO_SOURCE);
}

static struct profile_frame by_module(const struct code *code, struct buffer *scratch __attribute__((unused)))
{
    struct profile_frame frame = group_named(code, code->module->name, NO_MODULE);
    frame.module = code->module->name;
    frame.origin = code->module->origin;
    return frame;
}

static struct profile_frame as_in_backtrace(const struct code *code, struct buffer *scratch)
{
    struct profile_frame frame = by_line(code, scratch);
    if (code->is_inlined) {
        buffer_printf(scratch, "%s [inlined]", scratch->count ? "" : frame.name);
        frame.name = buffer_text(scratch);
    }
    return frame;
}

static struct profile_frame by_address(const struct code *code, struct buffer *scratch)
{
    const struct function *function = code->function;
    const struct module *module = code->module;
    struct profile_frame frame = by_function(code, scratch);
    frame.file = code->file;
    frame.line = code->line;
    frame.details = (void *)vector_extend(scratch, sizeof(*frame.details));
    *frame.details = (struct frame_details){*module, *function, code->definition_file, code->offset, code->is_inlined};
    const uint64_t numbers[] = {code->offset, module->content_hash, code->line, function->line, code->is_inlined};
    const char *const texts[] = {module->path, module->build_id, function->instance, function->linkage_name};
    frame.identity = hash_bytes(numbers, sizeof(numbers), 0);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        frame.identity = hash_string(texts[i], frame.identity);
    return frame;
}

const struct grouping address_grouping = {
    "address", "FUNCTION", .uses_lines = true, by_address, NEIGHBOURS_STAY, .uses_details = true, .uses_offsets = true,
};

const struct grouping backtrace_grouping = {"backtrace", "STACK", .uses_lines = true, as_in_backtrace, NEIGHBOURS_STAY};

const struct grouping groupings[] = {
    {"function", "FUNCTION", .frame_of = by_function, NEIGHBOURS_MERGE_UNLESS_RECURSION},
    {"line", "LINE", .uses_lines = true, by_line, NEIGHBOURS_STAY, .has_place = true},
    {"instance", "INSTANCE", .frame_of = by_instance, NEIGHBOURS_STAY, .uses_details = true},
    {"definition", "DEFINITION", .frame_of = by_definition, NEIGHBOURS_MERGE, .uses_details = true, .has_place = true},
    {"namespace", "NAMESPACE", .frame_of = by_namespace, NEIGHBOURS_MERGE, .uses_details = true, .spans_modules = true},
    {"file", "FILE", .uses_lines = true, by_file, NEIGHBOURS_MERGE, .spans_modules = true},
    {"dir", "DIRECTORY", .uses_lines = true, by_dir, NEIGHBOURS_MERGE, .spans_modules = true, .names_folders = true},
    {"module", "MODULE", .frame_of = by_module, NEIGHBOURS_MERGE, .spans_modules = true},
    {0},
};
