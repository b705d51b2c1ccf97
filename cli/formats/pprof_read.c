#include "cli/formats/pprof_read.h"

#include <sys/param.h>

#include "cli/formats/group_labels.h"
#include "cli/formats/pprof_fields.h"
#include "cli/formats/pprof_frames.h"
#include "cli/formats/protobuf_read.h"

#define NO_COLUMN SIZE_MAX

enum {
    FIELDS_TO_RECOGNISE = 3,
    TYPES_NAMED = 8,
};

/* Which of each sample's values are read. */
struct columns {
    size_t amount, count;
    int64_t scale; /* nanoseconds in a unit of time; 0 if the amount is not a time */
};

/* Of each label, its text's place in the strings, and its number. */
struct labels {
    uint64_t texts[LABEL_COUNT], numbers[LABEL_COUNT];
};

struct reading {
    struct pprof_index index;
    struct columns columns;
    VECTOR(uint8_t) label_keys; /* by string: 0 until known, then 1 + its enum label_place, or 1 + LABEL_COUNT */
    struct importer importer;
    struct pprof_frames frames;
    struct buffer list;
};

static void reading_cleanup(struct reading *reading)
{
    pprof_index_cleanup(&reading->index);
    vector_free(&reading->label_keys);
    importer_cleanup(&reading->importer);
    pprof_frames_cleanup(&reading->frames);
    vector_free(&reading->list);
}

static const char *type_name(struct pprof_index *index, size_t column)
{
    return pprof_text(index, index->sample_types.at[column].name);
}

static const char *type_unit(struct pprof_index *index, size_t column)
{
    return pprof_text(index, index->sample_types.at[column].unit);
}

static int64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        int64_t length;
    } units[] = {{"nanoseconds", "ns", 1},
                 {"microseconds", "us", MICROSECOND},
                 {"milliseconds", "ms", MILLISECOND},
                 {"seconds", "s", SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (!strcmp(unit, units[i].name) || !strcmp(unit, units[i].symbol))
            return units[i].length;
    return 0;
}

/* All but those that are read. */
static const char *list_types(struct pprof_index *index, struct columns read, struct buffer *out)
{
    out->count = 0;
    for (size_t column = 0, named = 0; column < index->sample_types.count && named <= TYPES_NAMED; column++) {
        if (column == read.amount ||
            (column == read.count && (read.scale || !strcmp(type_name(index, column), SAMPLES_UNIT))))
            continue;
        buffer_put(out, named++ ? ", " : "");
        buffer_put(out, named > TYPES_NAMED ? "and more" : type_name(index, column));
    }
    return buffer_text(out);
}

/* The default is pprof's: the type that the file names, or else its last. A count goes before the amount it is of. */
static struct error *choose_columns(struct reading *reading, const char *event)
{
    struct pprof_index *index = &reading->index;
    size_t count = index->sample_types.count, amount = 0;
    if (!count)
        return error_new("it holds no samples; profile again, while something uses the CPU");
    const char *wanted = event ? event : pprof_text(index, index->default_type);
    while (amount < count && (!*wanted || strcmp(type_name(index, amount), wanted) != 0))
        amount++;
    if (amount == count && event)
        return error_new("it has no sample type %s; give --event one of %s", event,
                         list_types(index, (struct columns){NO_COLUMN, NO_COLUMN, 0}, &reading->list));
    amount = MIN(amount, count - 1);
    reading->columns = (struct columns){amount, NO_COLUMN, nanoseconds_in(type_unit(index, amount))};
    if (!strcmp(type_unit(index, amount), "count") &&
        (!amount || strcmp(type_name(index, amount - 1), SAMPLES_UNIT) != 0))
        reading->columns.count = amount;
    else if (amount && !strcmp(type_unit(index, amount - 1), "count"))
        reading->columns.count = amount - 1;
    return NULL;
}

static struct error *start_reading(struct reading *reading, const struct input *input, const char *event)
{
    TRY(pprof_index_build(&reading->index, input->bytes));
    vector_pad(&reading->label_keys, reading->index.strings.count);
    return choose_columns(reading, event);
}

/* LABEL_COUNT for one that says nothing of the owner. */
static enum label_place label_of(struct reading *reading, uint64_t key)
{
    if (key >= reading->label_keys.count)
        return LABEL_COUNT;
    if (!reading->label_keys.at[key]) {
        const char *name = pprof_text(&reading->index, key);
        enum label_place label = 0;
        while (label < LABEL_COUNT && strcmp(name, label_names[label].plain) != 0 &&
               strcmp(name, label_names[label].otlp) != 0)
            label++;
        reading->label_keys.at[key] = (uint8_t)(1 + label);
    }
    return reading->label_keys.at[key] - 1;
}

static enum label_place read_label(struct reading *reading, struct reader message, struct labels *labels)
{
    uint64_t fields[PPROF_LABEL_NUMBER + 1];
    reading->index.is_damaged |= !protobuf_read_numbers(message, fields, COUNT_OF(fields));
    enum label_place label = label_of(reading, fields[PPROF_LABEL_KEY]);
    if (label < LABEL_COUNT) {
        labels->texts[label] = fields[PPROF_LABEL_TEXT];
        labels->numbers[label] = fields[PPROF_LABEL_NUMBER];
    }
    return label;
}

static unsigned survey_labels(struct reading *reading, struct reader file)
{
    static const unsigned knowledge[LABEL_COUNT + 1] = {
        [LABEL_HOST] = KNOWS_HOSTS,    [LABEL_UNIT] = KNOWS_UNITS,       [LABEL_CONTAINER] = KNOWS_CONTAINERS,
        [LABEL_USER] = KNOWS_USERS,    [LABEL_PROGRAM] = KNOWS_PROGRAMS, [LABEL_PID] = KNOWS_PROCESSES,
        [LABEL_COMM] = KNOWS_PROGRAMS, [LABEL_TID] = KNOWS_THREADS,
    };
    unsigned knows = 0;
    struct labels labels;
    for (struct protobuf_field sample, field; protobuf_next(&file, &sample);)
        while (sample.id == PPROF_SAMPLE && protobuf_next(&sample.bytes, &field))
            if (field.id == PPROF_SAMPLE_LABEL)
                knows |= knowledge[read_label(reading, field.bytes, &labels)];
    return knows;
}

static struct window window_of(const struct pprof_index *index)
{
    bool is_known = index->time >= 0 && index->duration > 0 && index->duration < INT64_MAX - index->time;
    return is_known ? (struct window){index->time, index->time + index->duration} : NO_TIME;
}

static struct error *survey_pprof(struct input *input, const char *event)
{
    scoped(reading) struct reading reading = {0};
    TRY(start_reading(&reading, input, event));
    struct window window = window_of(&reading.index);
    input->knows = KNOWS_EVENTS | survey_labels(&reading, input->bytes) |
                   (reading.index.mappings.count ? KNOWS_MODULES : 0) |
                   (window.since < window.until ? KNOWS_DURATION : 0);
    const char *name = type_name(&reading.index, reading.columns.amount);
    const char *unit = type_unit(&reading.index, reading.columns.amount);
    if (reading.columns.scale)
        measure_set(&input->measure, name, "");
    else if (!strcmp(name, SAMPLES_UNIT) || !*name)
        measure_set(&input->measure, "", *unit && strcmp(unit, "count") != 0 ? unit : SAMPLES_UNIT);
    else
        measure_set(&input->measure, name, *unit && strcmp(unit, "count") != 0 ? unit : name);
    return reading.index.is_damaged ? error_new(PPROF_DAMAGED) : NULL;
}

/* Some writers give a number as text. */
static uint32_t label_number(struct reading *reading, const struct labels *labels, enum label_place label)
{
    return (uint32_t)(labels->texts[label] ? strtoul(pprof_text(&reading->index, labels->texts[label]), NULL, 10)
                                           : labels->numbers[label]);
}

static struct owner owner_of(struct reading *reading, const struct labels *labels)
{
    struct owner owner = importer_nobody(&reading->importer);
    const char **texts[LABEL_COUNT] = {
        [LABEL_HOST] = &owner.process.host, [LABEL_COMM] = &owner.thread.name, [LABEL_PROGRAM] = &owner.thread.program};
    struct label of_thread[LABEL_COUNT];
    size_t count = 0;
    for (enum label_place label = 0; label < LABEL_COUNT; label++) {
        const char *text = pprof_text(&reading->index, labels->texts[label]);
        if (texts[label] && labels->texts[label])
            *texts[label] = text;
        else if (labels->texts[label] && label != LABEL_PID && label != LABEL_TID)
            of_thread[count++] = (struct label){label_names[label].plain, text};
    }
    owner.thread.labels =
        label_set_keep(label_set_make(of_thread, count, &reading->importer.text), &reading->importer.texts);
    owner.process.pid = label_number(reading, labels, LABEL_PID);
    owner.thread.tid = label_number(reading, labels, LABEL_TID);
    if (!*owner.thread.name)
        owner.thread.name = owner.thread.program;
    /* A thread's name is no process's: the threads of one would fall apart. */
    if (!*owner.thread.program && (!owner.process.pid || !owner.thread.tid))
        owner.thread.program = owner.thread.name;
    if (owner.process.pid || owner.thread.tid || *owner.thread.program)
        owner.process.boot_id = reading->importer.boot_id;
    return owner;
}

static struct party *find_party(struct reading *reading, const struct labels *labels)
{
    bool is_new;
    struct party *party = importer_known_party(&reading->importer, hash_bytes(labels, sizeof(*labels), 0), &is_new);
    if (is_new) {
        struct owner owner = owner_of(reading, labels);
        *party = importer_party(&reading->importer, &owner);
    }
    return party;
}

struct values {
    size_t seen;
    int64_t amount, count;
};

static void read_values(struct reading *reading, struct reader packed, struct values *values)
{
    for (; reader_left(&packed); values->seen++) {
        int64_t value = (int64_t)read_uleb(&packed);
        values->amount = values->seen == reading->columns.amount ? value : values->amount;
        values->count = values->seen == reading->columns.count ? value : values->count;
    }
    reading->index.is_damaged |= packed.overrun;
}

static struct error *to_sample(const struct reading *reading, struct values values, struct foreign_sample *out)
{
    const struct pprof_index *index = &reading->index;
    if (values.amount < 0)
        return error_new("it has negative values, as a difference of two profiles does; give those two to `diff`");
    bool has_period = index->period > 0 && index->period_unit == index->sample_types.at[reading->columns.amount].unit;
    if (reading->columns.count == NO_COLUMN && reading->columns.scale && has_period)
        values.count = values.amount / index->period;
    *out = (struct foreign_sample){.count = (uint64_t)MAX(values.count, 1)};
    if (__builtin_mul_overflow(values.amount, MAX(reading->columns.scale, 1), &out->amount))
        out->amount = INT64_MAX;
    return NULL;
}

static struct error *add_sample(struct reading *reading, struct reader message)
{
    struct values values = {0};
    struct labels labels = {0};
    struct protobuf_field field;
    struct reader rest = message;
    while (protobuf_next(&rest, &field)) {
        if (field.id == PPROF_SAMPLE_VALUES)
            read_values(reading, field.bytes, &values);
        else if (field.id == PPROF_SAMPLE_LABEL)
            read_label(reading, field.bytes, &labels);
    }
    struct party *party = find_party(reading, &labels);
    if (rest.overrun || reading->index.is_damaged || values.seen != reading->index.sample_types.count)
        return error_new(PPROF_DAMAGED);
    if (!party->is_wanted || (!values.amount && !(reading->columns.scale && values.count)))
        return NULL;
    struct foreign_sample sample = {0};
    TRY(to_sample(reading, values, &sample));
    while (protobuf_next(&message, &field))
        if (field.id == PPROF_SAMPLE_LOCATIONS)
            TRY(pprof_frames_push(&reading->frames, field.bytes));
    return importer_add(&reading->importer, party, sample);
}

static struct error *add_samples(struct reading *reading, const struct input *input, const char *event)
{
    TRY(start_reading(reading, input, event));
    struct reader file = input->bytes;
    for (struct protobuf_field field; protobuf_next(&file, &field);)
        if (field.id == PPROF_SAMPLE)
            TRY(add_sample(reading, field.bytes));
    return NULL;
}

static struct error *read_pprof(const struct input *input, const struct query *query, struct profile *profile)
{
    scoped(reading) struct reading reading = {.importer = importer_start(input, query, profile),
                                              .frames = {.index = &reading.index, .importer = &reading.importer}};
    TRY(error_wrap(add_samples(&reading, input, query->event), "%s", input->path));
    const char *others = list_types(&reading.index, reading.columns, &reading.list);
    if (*others)
        log_line("%s: reading %s, and leaving out %s; --event picks another", input->path,
                 type_name(&reading.index, reading.columns.amount), others);
    reading.importer.extent = window_of(&reading.index);
    importer_finish(&reading.importer);
    return NULL;
}

/* There is no signature. But its first fields are of the right types, and have small numbers that text never has. */
static bool is_pprof(const void *start, size_t size)
{
    struct reader file = reader_of(start, size);
    bool is_binary = false;
    struct protobuf_field field;
    for (unsigned seen = 0; seen < FIELDS_TO_RECOGNISE && protobuf_next(&file, &field); seen++) {
        bool is_message = field.id <= PPROF_STRING || field.id == PPROF_PERIOD_TYPE;
        if (field.id > PPROF_DEFAULT_SAMPLE_TYPE + 1 || (field.id != PPROF_COMMENT && field.has_bytes != is_message))
            return false;
    }
    for (const uint8_t *at = start; at < file.at && !file.overrun && !is_binary; at++)
        is_binary = *at < '\t';
    return is_binary;
}

const struct input_format pprof_input = {is_pprof, survey_pprof, read_pprof, .is_text = false};
