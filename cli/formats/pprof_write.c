#include "cli/formats/pprof_write.h"

#include "cli/formats/code_tables.h"
#include "cli/formats/group_labels.h"
#include "cli/formats/gzip_write.h"
#include "cli/formats/pprof_fields.h"
#include "cli/formats/protobuf_write.h"

static void put_labels(struct code_tables *tables, const struct label_list *labels, struct buffer *out)
{
    vector_each (label, labels) {
        size_t message = protobuf_begin(out, PPROF_SAMPLE_LABEL);
        protobuf_put_number(out, PPROF_LABEL_KEY, code_tables_string(tables, label->key));
        if (label->unit) {
            protobuf_put_number(out, PPROF_LABEL_NUMBER, (uint64_t)strtoll(label->value, NULL, 10));
            protobuf_put_number(out, PPROF_LABEL_UNIT, code_tables_string(tables, label->unit));
        } else {
            protobuf_put_number(out, PPROF_LABEL_TEXT, code_tables_string(tables, label->value));
        }
        protobuf_end(out, message);
    }
}

static bool has_only_counts(const struct profile *profile, const struct kind *kind)
{
    return profile->coverage.is_untimed && kind_counts_samples(kind);
}

static void put_samples(struct code_tables *tables, const struct query *query, const struct rows *stacks,
                        struct group_labels *of_group, struct buffer *out)
{
    const struct profile *profile = tables->profile;
    scoped(vector) struct buffer labels = {0};
    uint32_t labelled = ROOT_NODE;
    vector_each (row, stacks) {
        uint32_t group = group_of_node(profile, row->node);
        if (group != labelled) {
            labels.count = 0;
            put_labels(tables, group_labels_read(of_group, profile, query, labelled = group), &labels);
        }
        size_t sample = protobuf_begin(out, PPROF_SAMPLE), list = protobuf_begin(out, PPROF_SAMPLE_LOCATIONS);
        code_tables_put_stack(tables, row->node, group, out);
        protobuf_end(out, list);
        list = protobuf_begin(out, PPROF_SAMPLE_VALUES);
        if (!query->selection.kind->is_uncounted)
            buffer_uleb(out, row->self.count);
        if (!has_only_counts(profile, query->selection.kind))
            buffer_uleb(out, profile_amount(profile, row->self.weight));
        protobuf_end(out, list);
        buffer_append(out, labels.at, labels.count);
        protobuf_end(out, sample);
    }
}

static void put_header(struct code_tables *tables, const struct kind *kind, const struct rows *stacks,
                       struct buffer *out)
{
    const struct coverage *coverage = &tables->profile->coverage;
    if (!kind->is_uncounted)
        code_tables_put_type(tables, PPROF_SAMPLE_TYPE, "samples", "count", out);
    if (coverage->window.since < coverage->window.until) {
        protobuf_put_number(out, PPROF_TIME, coverage->has_own_clock ? 0 : (uint64_t)coverage->window.since);
        protobuf_put_number(out, PPROF_DURATION, (uint64_t)coverage->window.until - (uint64_t)coverage->window.since);
    }
    if (has_only_counts(tables->profile, kind))
        return;
    struct tally total = {0};
    vector_each (row, stacks)
        tally_add(&total, row->self);
    code_tables_put_type(tables, PPROF_SAMPLE_TYPE, kind->name, kind->weight_unit, out);
    code_tables_put_type(tables, PPROF_PERIOD_TYPE, kind->name, kind->weight_unit, out);
    protobuf_put_number(out, PPROF_PERIOD,
                        kind->is_uncounted ? 1 : profile_amount(tables->profile, (int64_t)tally_period(total)));
}

/* pprof takes the first mapping for the program's. */
static void add_main_mapping(struct code_tables *tables, const struct rows *stacks)
{
    const struct profile *profile = tables->profile;
    const struct profile_frame *program = NULL;
    int64_t heaviest = 0;
    vector_each (row, stacks) {
        for (uint32_t node = row->node; node != ROOT_NODE && row->self.weight > heaviest;
             node = profile->nodes.at[node].parent) {
            const struct profile_frame *frame = profile_frame_of(profile, node);
            if (frame->origin == ORIGIN_NATIVE && *frame->module && *frame->module != '[' &&
                !strstr(frame->module, ".so")) {
                program = frame;
                heaviest = row->self.weight;
            }
        }
    }
    if (program)
        code_tables_locate(tables, program);
}

static void put_mappings(const struct code_tables *tables, struct buffer *out)
{
    vector_each (mapping, &tables->mappings) {
        size_t message = protobuf_begin(out, PPROF_MAPPING);
        protobuf_put_number(out, PPROF_MAPPING_ID, (uint64_t)(mapping - tables->mappings.at) + 1);
        protobuf_put_number(out, PPROF_MAPPING_START, mapping->start);
        protobuf_put_number(out, PPROF_MAPPING_LIMIT, mapping->limit);
        protobuf_put_number(out, PPROF_MAPPING_OFFSET, mapping->offset);
        protobuf_put_number(out, PPROF_MAPPING_FILE, mapping->file);
        protobuf_put_number(out, PPROF_MAPPING_BUILD_ID, mapping->build_id);
        /* Without these, readers name the code again, from whatever file they find at that path. */
        for (unsigned field = PPROF_MAPPING_HAS_FUNCTIONS; field <= PPROF_MAPPING_HAS_INLINES; field++)
            protobuf_put_number(out, field, true);
        protobuf_end(out, message);
    }
}

static void put_locations(const struct code_tables *tables, struct buffer *out)
{
    vector_each (location, &tables->locations) {
        size_t message = protobuf_begin(out, PPROF_LOCATION);
        protobuf_put_number(out, PPROF_LOCATION_ID, (uint64_t)(location - tables->locations.at) + 1);
        protobuf_put_number(out, PPROF_LOCATION_MAPPING, location->mapping);
        protobuf_put_number(out, PPROF_LOCATION_ADDRESS, location->address);
        code_tables_put_lines(tables, location, PPROF_LOCATION_LINE, out);
        protobuf_end(out, message);
    }
}

static void put_functions(const struct code_tables *tables, struct buffer *out)
{
    vector_each (function, &tables->functions) {
        size_t message = protobuf_begin(out, PPROF_FUNCTION);
        protobuf_put_number(out, PPROF_FUNCTION_ID, (uint64_t)(function - tables->functions.at) + 1);
        protobuf_put_number(out, PPROF_FUNCTION_NAME, function->name);
        protobuf_put_number(out, PPROF_FUNCTION_SYSTEM_NAME, function->system_name);
        protobuf_put_number(out, PPROF_FUNCTION_FILE, function->file);
        protobuf_put_number(out, PPROF_FUNCTION_START_LINE, function->start_line);
        protobuf_end(out, message);
    }
}

void pprof_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                  const struct label_editor *editor, uint32_t depth_max, struct buffer *out)
{
    scoped(code_tables) struct code_tables tables = {.profile = profile, .depth_max = depth_max};
    put_header(&tables, query->selection.kind, stacks, out);
    add_main_mapping(&tables, stacks);
    scoped(group_labels) struct group_labels labels = {.editor = editor};
    put_samples(&tables, query, stacks, &labels, out);
    put_mappings(&tables, out);
    put_locations(&tables, out);
    put_functions(&tables, out);
    code_tables_put_strings(&tables, PPROF_STRING, out);
}

void pprof_write(const struct exported *exported, FILE *out)
{
    scoped(vector) struct rows stacks = {0};
    scoped(vector) struct buffer message = {0}, packed = {0};
    exported_stacks(exported, &stacks);
    pprof_encode(exported->profile, exported->query, &stacks, NULL, 0, &message);
    gzip_append(&packed, message.at, message.count);
    fwrite(packed.at, 1, packed.count, out);
}
