#include "cli/formats/code_tables.h"

#include <sys/param.h>

#include "cli/formats/pprof_fields.h"
#include "cli/formats/protobuf_write.h"
#include "common/hash.h"
#include "common/text.h"
#include "schema/layout.h"

void code_tables_cleanup(struct code_tables *tables)
{
    string_pool_free(&tables->strings);
    vector_free(&tables->mappings);
    vector_free(&tables->functions);
    vector_free(&tables->locations);
    vector_free(&tables->lines);
    id_map_free(&tables->mapping_ids);
    id_map_free(&tables->function_ids);
    id_map_free(&tables->location_ids);
    id_table_cleanup(&tables->node_locations);
    vector_free(&tables->scratch);
}

uint32_t code_tables_string(struct code_tables *tables, const char *text)
{
    if (!*text)
        return 0;
    tables->scratch.count = 0;
    text_append_plain(&tables->scratch, text);
    return string_pool_intern_bytes(&tables->strings, buffer_text(&tables->scratch), tables->scratch.count);
}

static const struct frame_details *details_of(const struct profile_frame *frame)
{
    static const struct frame_details none = {
        .path = "", .build_id = "", .layout = "", .system_name = "", .definition_file = ""};
    return frame->details ? frame->details : &none;
}

static uint32_t function_id(struct code_tables *tables, const struct profile_frame *frame)
{
    const struct frame_details *details = details_of(frame);
    /* A line has no file of its own, so a function with lines in two files is two functions. */
    const char *file = *frame->file ? frame->file : details->definition_file;
    struct table_function function = {
        .name = code_tables_string(tables, frame->bare_name),
        .system_name = code_tables_string(tables, details->system_name),
        .file = code_tables_string(tables, file),
        .start_line = strcmp(file, details->definition_file) ? 0 : details->definition_line,
    };
    /* pprof would shorten a name that equals its system name, taking it for C++. */
    if (function.system_name == function.name)
        function.system_name = 0;
    uint32_t id = id_map_intern(&tables->function_ids, hash_bytes(&function, sizeof(function), 0),
                                (uint32_t)tables->functions.count + 1);
    if (id > tables->functions.count)
        vector_push(&tables->functions, function);
    return id;
}

/* Where the layout is unknown, the file is mapped from its start at 0, as far as it is used. */
static struct table_location locate(struct code_tables *tables, const struct profile_frame *frame)
{
    const struct frame_details *details = details_of(frame);
    if (!*frame->module && !*details->path)
        return (struct table_location){0};
    struct code_segment segment = {0};
    /* Code with no address belongs to the first segment, rather than to a mapping of its own. */
    layout_find(details->layout, details->offset ? details->offset : strtoul(details->layout, NULL, 16), &segment);
    struct table_mapping mapping = {segment.address, segment.address + segment.size, segment.offset,
                                    code_tables_string(tables, *details->path ? details->path : frame->module),
                                    code_tables_string(tables, details->build_id)};
    uint32_t id = id_map_intern(&tables->mapping_ids, hash_bytes(&mapping, sizeof(mapping), 0),
                                (uint32_t)tables->mappings.count + 1);
    if (id > tables->mappings.count)
        vector_push(&tables->mappings, mapping);
    uint64_t address = details->offset ? details->offset - segment.offset + segment.address : 0;
    tables->mappings.at[id - 1].limit = MAX(tables->mappings.at[id - 1].limit, address + 1);
    return (struct table_location){.address = address, .mapping = id};
}

/* A filter may have dropped the function that it was inlined into. */
static bool is_inlined_into(const struct profile_frame *frame, const struct profile_frame *caller)
{
    return frame->details && frame->details->is_inlined && caller->details && caller->module == frame->module &&
           caller->details->offset == frame->details->offset;
}

static uint32_t location_id(struct code_tables *tables, uint32_t leaf)
{
    const struct profile *profile = tables->profile;
    uint32_t count = 1, node = leaf;
    uint64_t key = profile->nodes.at[node].frame;
    for (; is_inlined_into(profile_frame_of(profile, node), profile_frame_of(profile, profile->nodes.at[node].parent));
         count++) {
        node = profile->nodes.at[node].parent;
        key = hash_bytes(&profile->nodes.at[node].frame, sizeof(uint32_t), key);
    }
    uint32_t id = id_map_intern(&tables->location_ids, key, (uint32_t)tables->locations.count + 1);
    if (id <= tables->locations.count)
        return id;
    struct table_location location = locate(tables, profile_frame_of(profile, leaf));
    location.first_line = (uint32_t)tables->lines.count;
    for (node = leaf; location.line_count < count; location.line_count++, node = profile->nodes.at[node].parent) {
        const struct profile_frame *frame = profile_frame_of(profile, node);
        vector_push(&tables->lines, {function_id(tables, frame), frame->line});
    }
    vector_push(&tables->locations, location);
    return id;
}

void code_tables_put_stack(struct code_tables *tables, uint32_t node, uint32_t group, struct buffer *out)
{
    while (node != group) {
        uint32_t *id = id_table_slot(&tables->node_locations, node);
        if (!*id)
            *id = location_id(tables, node);
        buffer_uleb(out, *id);
        for (uint32_t lines = tables->locations.at[*id - 1].line_count; lines; lines--)
            node = tables->profile->nodes.at[node].parent;
    }
}

void code_tables_put_strings(const struct code_tables *tables, unsigned field, struct buffer *out)
{
    for (uint32_t id = 0; id <= tables->strings.texts.count; id++)
        protobuf_put_string(out, field, string_pool_text(&tables->strings, id));
}

void code_tables_put_type(struct code_tables *tables, unsigned field, const char *type, const char *unit,
                          struct buffer *out)
{
    size_t message = protobuf_begin(out, field);
    protobuf_put_number(out, PPROF_VALUE_TYPE, code_tables_string(tables, type));
    protobuf_put_number(out, PPROF_VALUE_UNIT, code_tables_string(tables, unit));
    protobuf_end(out, message);
}

void code_tables_put_lines(const struct code_tables *tables, const struct table_location *location, unsigned field,
                           struct buffer *out)
{
    for (uint32_t i = location->first_line; i < location->first_line + location->line_count; i++) {
        size_t message = protobuf_begin(out, field);
        protobuf_put_number(out, PPROF_LINE_FUNCTION, tables->lines.at[i].function);
        protobuf_put_number(out, PPROF_LINE_NUMBER, tables->lines.at[i].number);
        protobuf_end(out, message);
    }
}
