#include "cli/formats/pprof_index.h"

#include <sys/param.h>

#include "cli/formats/pprof_fields.h"
#include "common/name_parts.h"
#include "common/protobuf_read.h"

enum {
    ENTRIES_MAX = 8000000,
    ENTRY_ID = 1 /* in a mapping, a location and a function alike */
};

static void table_cleanup(struct pprof_table *table)
{
    id_map_free(&table->positions);
    vector_free(table);
}

void pprof_index_cleanup(struct pprof_index *index)
{
    vector_free(&index->strings);
    vector_free(&index->texts);
    string_pool_free(&index->copies);
    vector_free(&index->sample_types);
    table_cleanup(&index->mappings);
    table_cleanup(&index->locations);
    table_cleanup(&index->functions);
}

static bool add_entry(struct pprof_table *table, struct reader message)
{
    struct protobuf_field field;
    for (struct reader rest = message; protobuf_next(&rest, &field);) {
        if (field.id != ENTRY_ID)
            continue;
        /* An ID comes twice where two files were joined. */
        if (!field.number || pprof_find(table, field.number))
            return false;
        vector_push(table, {field.number, message});
        if (field.number != table->count)
            id_map_set(&table->positions, field.number, (uint32_t)table->count);
        return true;
    }
    return false;
}

static bool add_field(struct pprof_index *index, const struct protobuf_field *field)
{
    uint64_t type[PPROF_VALUE_UNIT + 1];
    switch (field->id) {
    case PPROF_SAMPLE_TYPE:
    case PPROF_PERIOD_TYPE:
        if (!protobuf_read_numbers(field->bytes, type, COUNT_OF(type)))
            return false;
        if (field->id == PPROF_PERIOD_TYPE)
            index->period_unit = type[PPROF_VALUE_UNIT];
        else
            vector_push(&index->sample_types, {type[PPROF_VALUE_TYPE], type[PPROF_VALUE_UNIT]});
        return true;
    case PPROF_MAPPING:
        return add_entry(&index->mappings, field->bytes);
    case PPROF_LOCATION:
        return add_entry(&index->locations, field->bytes);
    case PPROF_FUNCTION:
        return add_entry(&index->functions, field->bytes);
    case PPROF_STRING:
        vector_push(&index->strings, field->bytes);
        return true;
    case PPROF_TIME:
        index->time = (int64_t)field->number;
        return true;
    case PPROF_DURATION:
        index->duration = (int64_t)field->number;
        return true;
    case PPROF_PERIOD:
        index->period = (int64_t)field->number;
        return true;
    case PPROF_DEFAULT_SAMPLE_TYPE:
        index->default_type = field->number;
        return true;
    default:
        return true;
    }
}

struct error *pprof_index_build(struct pprof_index *index, struct reader file)
{
    for (struct protobuf_field field; protobuf_next(&file, &field);) {
        if (!add_field(index, &field))
            return error_new(PPROF_DAMAGED);
        if (index->strings.count + index->sample_types.count + index->mappings.count + index->locations.count +
                index->functions.count >
            ENTRIES_MAX)
            return error_new("it has more than %d strings, functions and locations; export a shorter window",
                             ENTRIES_MAX);
    }
    if (file.overrun || !index->strings.count || reader_left(index->strings.at))
        return error_new(PPROF_DAMAGED);
    vector_pad(&index->texts, index->strings.count);
    return NULL;
}

const char *pprof_text(struct pprof_index *index, uint64_t id)
{
    if (id >= index->strings.count) {
        index->is_damaged = true;
        return "";
    }
    const struct reader *bytes = &index->strings.at[id];
    if (!index->texts.at[id])
        index->texts.at[id] =
            string_pool_copy(&index->copies, (const char *)bytes->at, MIN(reader_left(bytes), SYMBOL_LENGTH_MAX));
    return index->texts.at[id];
}

uint32_t pprof_read_entry(struct pprof_index *index, const struct pprof_table *table, uint64_t id, uint64_t *out,
                          size_t count)
{
    uint32_t position = pprof_find(table, id);
    index->is_damaged |=
        !protobuf_read_numbers(position ? table->at[position - 1].message : reader_of(NULL, 0), out, count);
    return position;
}
