/*
 * Samples are counts with a period, the one form that Pyroscope files as CPU time. A profile has a single period, so a
 * resource has a profile for each period that its stacks were sampled with: nearly always one.
 */
#include "cli/formats/otlp_write.h"

#include "cli/formats/code_tables.h"
#include "cli/formats/group_labels.h"
#include "cli/formats/protobuf_write.h"
#include "common/radix_sort.h"
#include "common/text.h"

/* Field numbers, by message. */
// clang-format off
enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE };
enum { VALUE_STRING = 1, VALUE_INTEGER = 3 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILE };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_TIME, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD };
enum { SAMPLE_STACK = 1, SAMPLE_VALUES = 4 };
enum { TABLE_MAPPING = 1, TABLE_LOCATION, TABLE_FUNCTION, TABLE_LINK, TABLE_STRING, TABLE_ATTRIBUTE, TABLE_STACK };
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINE };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };
enum { STACK_LOCATIONS = 1 };
// clang-format on

struct otlp {
    struct code_tables tables;
    const struct query *query;
    const struct rows *rows;
    struct string_pool stacks; /* packed lists of locations, which have no zero byte as no id is 0 */
    struct buffer scratch;
    struct buffer *out;
};

static void otlp_cleanup(struct otlp *otlp)
{
    code_tables_cleanup(&otlp->tables);
    string_pool_free(&otlp->stacks);
    vector_free(&otlp->scratch);
}

static void put_attribute(struct buffer *out, const char *key, const char *text, uint32_t number)
{
    if (!(text && *text) && !number)
        return;
    size_t attribute = protobuf_begin(out, RESOURCE_ATTRIBUTE);
    protobuf_put_string(out, ATTRIBUTE_KEY, key);
    size_t value = protobuf_begin(out, ATTRIBUTE_VALUE);
    if (text) {
        size_t string = protobuf_begin(out, VALUE_STRING);
        text_append_plain(out, text);
        protobuf_end(out, string);
    }
    protobuf_put_number(out, VALUE_INTEGER, number);
    protobuf_end(out, value);
    protobuf_end(out, attribute);
}

static void put_resource(struct otlp *otlp, uint32_t group)
{
    struct group_labels labels = group_labels(otlp->tables.profile, otlp->query, group);
    size_t resource = protobuf_begin(otlp->out, RESOURCE_PROFILES_RESOURCE);
    scoped(memory) char *service = group_service_name(&labels);
    put_attribute(otlp->out, "service.name", service, 0);
    for (enum label_place label = 0; label < LABEL_COUNT; label++)
        put_attribute(otlp->out, label_names[label].otlp, labels.at[label].text, labels.at[label].number);
    protobuf_end(otlp->out, resource);
}

static uint64_t period_of(const struct otlp *otlp, const struct row *row)
{
    return otlp->tables.profile->coverage.is_untimed || !kind_counts_samples(otlp->query->selection.kind)
               ? 1
               : tally_period(row->self);
}

static void put_profile_header(struct otlp *otlp, uint64_t period)
{
    const struct coverage *coverage = &otlp->tables.profile->coverage;
    const struct kind *kind = otlp->query->selection.kind;
    bool is_counted = kind_counts_samples(kind), has_period = !(is_counted && coverage->is_untimed);
    code_tables_put_type(&otlp->tables, PROFILE_SAMPLE_TYPE, is_counted ? "samples" : kind->name,
                         is_counted ? "count" : kind->weight_unit, otlp->out);
    if (coverage->window.since < coverage->window.until) {
        protobuf_put_fixed64(otlp->out, PROFILE_TIME, coverage->has_own_clock ? 0 : (uint64_t)coverage->window.since);
        protobuf_put_number(otlp->out, PROFILE_DURATION,
                            (uint64_t)coverage->window.until - (uint64_t)coverage->window.since);
    }
    code_tables_put_type(&otlp->tables, PROFILE_PERIOD_TYPE, has_period ? kind->name : "samples",
                         has_period ? kind->weight_unit : "count", otlp->out);
    protobuf_put_number(otlp->out, PROFILE_PERIOD, period);
}

static void put_sample(struct otlp *otlp, const struct row *row, uint32_t group)
{
    otlp->scratch.count = 0;
    code_tables_put_stack(&otlp->tables, row->node, group, &otlp->scratch);
    size_t sample = protobuf_begin(otlp->out, PROFILE_SAMPLE);
    protobuf_put_number(otlp->out, SAMPLE_STACK,
                        string_pool_intern_bytes(&otlp->stacks, buffer_text(&otlp->scratch), otlp->scratch.count));
    size_t values = protobuf_begin(otlp->out, SAMPLE_VALUES);
    buffer_uleb(otlp->out, kind_counts_samples(otlp->query->selection.kind)
                               ? row->self.count
                               : profile_amount(otlp->tables.profile, row->self.weight));
    protobuf_end(otlp->out, values);
    protobuf_end(otlp->out, sample);
}

/* Takes the rows of one group, and returns the first of the next. */
static const struct keyed *put_group(struct otlp *otlp, const struct keyed *item, const struct keyed *end)
{
    struct buffer *out = otlp->out;
    uint32_t group = (uint32_t)item->key;
    size_t resource_profiles = protobuf_begin(out, REQUEST_RESOURCE_PROFILES);
    put_resource(otlp, group);
    size_t scope_profiles = protobuf_begin(out, RESOURCE_PROFILES_SCOPE_PROFILES);
    size_t scope = protobuf_begin(out, SCOPE_PROFILES_SCOPE);
    protobuf_put_string(out, SCOPE_NAME, "fprof");
    protobuf_put_string(out, SCOPE_VERSION, FPROF_VERSION);
    protobuf_end(out, scope);
    while (item < end && item->key == group) {
        uint64_t period = period_of(otlp, &otlp->rows->at[item->value]);
        size_t profile = protobuf_begin(out, SCOPE_PROFILES_PROFILE);
        put_profile_header(otlp, period);
        for (; item < end && item->key == group && period_of(otlp, &otlp->rows->at[item->value]) == period; item++)
            put_sample(otlp, &otlp->rows->at[item->value], group);
        protobuf_end(out, profile);
    }
    protobuf_end(out, scope_profiles);
    protobuf_end(out, resource_profiles);
    return item;
}

static void put_build_id(struct code_tables *tables, uint32_t build_id, struct buffer *out)
{
    size_t attribute = protobuf_begin(out, TABLE_ATTRIBUTE);
    protobuf_put_number(out, ATTRIBUTE_KEY, code_tables_string(tables, "process.executable.build_id.gnu"));
    size_t value = protobuf_begin(out, ATTRIBUTE_VALUE);
    protobuf_put_string(out, VALUE_STRING, string_pool_text(&tables->strings, build_id));
    protobuf_end(out, value);
    protobuf_end(out, attribute);
}

static void put_mappings(struct code_tables *tables, struct buffer *out)
{
    scoped(id_map) struct id_map attributes = {0};
    vector_each (mapping, &tables->mappings) {
        uint32_t fresh = (uint32_t)attributes.count + 1;
        uint32_t attribute = mapping->build_id ? id_map_intern(&attributes, mapping->build_id, fresh) : 0;
        if (attribute == fresh)
            put_build_id(tables, mapping->build_id, out);
        size_t message = protobuf_begin(out, TABLE_MAPPING);
        protobuf_put_number(out, MAPPING_START, mapping->start);
        protobuf_put_number(out, MAPPING_LIMIT, mapping->limit);
        protobuf_put_number(out, MAPPING_OFFSET, mapping->offset);
        protobuf_put_number(out, MAPPING_FILE, mapping->file);
        if (attribute) {
            size_t list = protobuf_begin(out, MAPPING_ATTRIBUTES);
            buffer_uleb(out, attribute);
            protobuf_end(out, list);
        }
        protobuf_end(out, message);
    }
}

static void put_code(const struct code_tables *tables, struct buffer *out)
{
    vector_each (location, &tables->locations) {
        size_t message = protobuf_begin(out, TABLE_LOCATION);
        protobuf_put_number(out, LOCATION_MAPPING, location->mapping);
        protobuf_put_number(out, LOCATION_ADDRESS, location->address);
        code_tables_put_lines(tables, location, LOCATION_LINE, out);
        protobuf_end(out, message);
    }
    vector_each (function, &tables->functions) {
        size_t message = protobuf_begin(out, TABLE_FUNCTION);
        protobuf_put_number(out, FUNCTION_NAME, function->name);
        protobuf_put_number(out, FUNCTION_SYSTEM_NAME, function->system_name);
        protobuf_put_number(out, FUNCTION_FILE, function->file);
        protobuf_put_number(out, FUNCTION_START_LINE, function->start_line);
        protobuf_end(out, message);
    }
}

static void put_dictionary(struct otlp *otlp)
{
    struct buffer *out = otlp->out;
    size_t dictionary = protobuf_begin(out, REQUEST_DICTIONARY);
    /* Every table starts with an empty entry, so an id is an index. */
    for (unsigned table = TABLE_MAPPING; table <= TABLE_STACK; table++)
        if (table != TABLE_STRING)
            protobuf_put_string(out, table, "");
    put_mappings(&otlp->tables, out);
    put_code(&otlp->tables, out);
    code_tables_put_strings(&otlp->tables, TABLE_STRING, out);
    vector_each (locations, &otlp->stacks.texts) {
        size_t stack = protobuf_begin(out, TABLE_STACK);
        protobuf_put_string(out, STACK_LOCATIONS, *locations);
        protobuf_end(out, stack);
    }
    protobuf_end(out, dictionary);
}

void otlp_encode(const struct profile *profile, const struct query *query, const struct rows *stacks,
                 struct buffer *out)
{
    scoped(otlp) struct otlp otlp = {.tables.profile = profile, .query = query, .rows = stacks, .out = out};
    scoped(vector) struct keyed_list order = {0};
    for (size_t i = 0; i < stacks->count; i++)
        vector_push(&order, {period_of(&otlp, &stacks->at[i]), i});
    radix_sort(&order);
    vector_each (item, &order)
        item->key = group_of_node(profile, stacks->at[item->value].node);
    radix_sort(&order);
    for (const struct keyed *item = order.at; order.count && item < order.at + order.count;)
        item = put_group(&otlp, item, order.at + order.count);
    put_dictionary(&otlp);
}

void otlp_write(const struct exported *exported, FILE *out)
{
    scoped(vector) struct rows stacks = {0};
    scoped(vector) struct buffer message = {0};
    exported_stacks(exported, &stacks);
    otlp_encode(exported->profile, exported->query, &stacks, &message);
    fwrite(message.at, 1, message.count, out);
}
