#include "cli/formats/pprof_frames.h"

#include <inttypes.h>

#include "cli/formats/pprof_fields.h"
#include "common/protobuf_read.h"

struct site {
    uint64_t address;
    uint32_t mapping_position;
    uint64_t mapping[PPROF_MAPPING_BUILD_ID + 1];
};

void pprof_frames_cleanup(struct pprof_frames *frames)
{
    vector_free(&frames->chains);
    vector_free(&frames->callers);
    vector_free(&frames->lines);
    id_map_free(&frames->function_positions[0]);
    id_map_free(&frames->function_positions[1]);
    vector_free(&frames->functions);
}

static struct link new_link(struct pprof_frames *frames, const struct site *site, struct pprof_line line,
                            bool is_inlined)
{
    struct pprof_index *index = frames->index;
    const uint64_t *mapping = site->mapping;
    uint64_t function[PPROF_FUNCTION_START_LINE + 1], start = mapping[PPROF_MAPPING_START];
    if (!pprof_read_entry(index, &index->functions, line.function, function, COUNT_OF(function)) && line.function)
        index->is_damaged = true;
    char layout[64] = "";
    if (mapping[PPROF_MAPPING_LIMIT] > start && frames->importer->query->wants_details)
        snprintf(layout, sizeof(layout), "%" PRIx64 "+%" PRIx64 "@%" PRIx64, mapping[PPROF_MAPPING_OFFSET],
                 mapping[PPROF_MAPPING_LIMIT] - start, start);
    struct foreign_frame frame = {
        .name = pprof_text(index, function[PPROF_FUNCTION_NAME]),
        .linkage_name = pprof_text(index, function[PPROF_FUNCTION_SYSTEM_NAME]),
        .module_path = pprof_text(index, mapping[PPROF_MAPPING_FILE]),
        .build_id = pprof_text(index, mapping[PPROF_MAPPING_BUILD_ID]),
        .layout = layout,
        .offset = site->address ? site->address - start + mapping[PPROF_MAPPING_OFFSET] : 0,
        .file = pprof_text(index, function[PPROF_FUNCTION_FILE]),
        .line = (uint32_t)line.number,
        .definition_file = pprof_text(index, function[PPROF_FUNCTION_FILE]),
        .definition_line = (uint32_t)function[PPROF_FUNCTION_START_LINE],
        .is_inlined = is_inlined,
    };
    frame.name = *frame.name ? frame.name : frame.linkage_name;
    scoped(memory) char *unnamed = NULL;
    if (!*frame.name && !site->address)
        frame.name = UNKNOWN_FUNCTION;
    else if (!*frame.name)
        frame.name = unnamed = *frame.module_path
                                   ? xasprintf("%s+0x%" PRIx64, basename(frame.module_path), frame.offset)
                                   : xasprintf("0x%" PRIx64, site->address);
    frame.namespace_name = unnamed ? "" : NULL;
    return importer_link(frames->importer, &frame);
}

static bool has_name(struct pprof_index *index, uint64_t id)
{
    uint64_t function[PPROF_FUNCTION_SYSTEM_NAME + 1];
    pprof_read_entry(index, &index->functions, id, function, COUNT_OF(function));
    return *pprof_text(index, function[PPROF_FUNCTION_NAME]) ||
           *pprof_text(index, function[PPROF_FUNCTION_SYSTEM_NAME]);
}

/* Unless lines matter, all the locations in a function share its frame. */
static struct link find_link(struct pprof_frames *frames, const struct site *site, struct pprof_line line,
                             bool is_inlined)
{
    struct id_map *positions = &frames->function_positions[is_inlined];
    uint64_t key = pair_key(pprof_find(&frames->index->functions, line.function), site->mapping_position);
    uint32_t position = id_map_get(positions, key);
    if (position)
        return frames->functions.at[position - 1];
    struct link link = new_link(frames, site, line, is_inlined);
    if (!frames->importer->query->wants_lines && has_name(frames->index, line.function)) {
        vector_push(&frames->functions, link);
        id_map_set(positions, key, (uint32_t)frames->functions.count);
    }
    return link;
}

static void read_location(struct pprof_frames *frames, struct reader message, struct site *site)
{
    struct pprof_index *index = frames->index;
    uint64_t mapping = 0, line[PPROF_LINE_NUMBER + 1];
    frames->lines.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.id == PPROF_LOCATION_MAPPING) {
            mapping = field.number;
        } else if (field.id == PPROF_LOCATION_ADDRESS) {
            site->address = field.number;
        } else if (field.id == PPROF_LOCATION_LINE && frames->lines.count <= PPROF_INLINES_MAX) {
            index->is_damaged |= !protobuf_read_numbers(field.bytes, line, COUNT_OF(line));
            vector_push(&frames->lines, {line[PPROF_LINE_FUNCTION], line[PPROF_LINE_NUMBER]});
        }
    }
    index->is_damaged |= message.overrun;
    site->mapping_position = pprof_read_entry(index, &index->mappings, mapping, site->mapping, COUNT_OF(site->mapping));
    vector_pad(&frames->lines, 1);
}

static struct error *make_chain(struct pprof_frames *frames, uint32_t position)
{
    struct site site = {0};
    read_location(frames, frames->index->locations.at[position].message, &site);
    size_t count = frames->lines.count;
    if (count > PPROF_INLINES_MAX)
        return error_new("a location has more than %d inlined frames; shorten it", PPROF_INLINES_MAX);
    struct pprof_chain *chain = &frames->chains.at[position];
    chain->innermost = find_link(frames, &site, frames->lines.at[0], count > 1);
    if (count > 1) {
        vector_pad(&frames->callers, 1);
        chain->callers = (uint32_t)frames->callers.count;
        for (size_t i = 1; i < count; i++)
            vector_push(&frames->callers, find_link(frames, &site, frames->lines.at[i], i + 1 < count));
        vector_push(&frames->callers, {0});
    }
    return frames->index->is_damaged ? error_new(PPROF_DAMAGED) : NULL;
}

struct error *pprof_frames_push(struct pprof_frames *frames, struct reader ids)
{
    vector_pad(&frames->chains, frames->index->locations.count);
    const struct pprof_table *locations = &frames->index->locations;
    while (reader_left(&ids) && frames->importer->stack.count <= IMPORT_DEPTH_MAX) {
        uint32_t position = pprof_find(locations, read_uleb(&ids));
        if (!position)
            return error_new(PPROF_DAMAGED);
        const struct pprof_chain *chain = &frames->chains.at[position - 1];
        if (!chain->innermost.function)
            TRY(make_chain(frames, position - 1));
        importer_push(frames->importer, chain->innermost);
        for (uint32_t caller = chain->callers; caller && frames->callers.at[caller].function; caller++)
            importer_push(frames->importer, frames->callers.at[caller]);
    }
    return NULL;
}
