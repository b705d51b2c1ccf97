/*
 * Writes the database that a script on standard input describes, for tests of fprofctl with known answers. A line's
 * fields are separated by tabs, and times are nanoseconds:
 *
 *   run      SINCE UNTIL PERIOD TAKEN
 *   loss     SINCE UNTIL COUNT REASON
 *   thread   HOST BOOT PID STARTED EXEC BRIEF TID NAME PROGRAM (KEY VALUE)...
 *   event    TIME TYPE TEXT COUNT HOST PID PROGRAM STACK (KEY VALUE)...     with `;` between the stack's frames
 *   location MODULE (FUNCTION FILE LINE)...     outermost first; module `[kernel]` is the kernel, and "" the markers
 *   kind     NAME                               of later samples, in place of cpu
 *   version  N                                  later locations are in that version of their module
 *   rename   LOCATION (FUNCTION FILE LINE)...   stores the samples so far, then gives a location other frames
 *   sample   TIME WEIGHT COUNT THREAD LOCATION...   from the root on; threads and locations count from 0
 *   labels   (KEY VALUE)...                     later samples have these of their own
 *   keep     NOW AGE SIZE                       stores the samples so far, then rolls up and expires
 *   reindex                                     as fprofd does when a commit meets damage
 */
#include "common/hash.h"
#include "common/id_map.h"
#include "common/string_pool.h"
#include "schema/upkeep/upkeep.h"
#include "schema/write/metric_writer.h"

struct script_thread {
    uint32_t id;
    uint32_t program; /* in `programs` */
};

struct pending_block {
    struct block_key key;
    struct block_builder builder;
};

static struct store_writer *store;
static char *fields;
static const struct sample_kind *sampled_kind = sample_kinds;
static VECTOR(struct script_thread) threads;
static VECTOR(uint32_t) locations, location_modules;
static uint64_t version;
static VECTOR(struct pending_block) blocks;
static struct id_map block_places;
static struct string_pool programs;
static struct buffer sample_labels;

static const char *text(void)
{
    return fields ? strsep(&fields, "\t") : "";
}

static int64_t number(void)
{
    return strtoll(text(), NULL, 10);
}

static struct label_set read_labels(struct buffer *set)
{
    scoped(vector) VECTOR(struct label) labels = {0};
    while (fields) {
        const char *key = text();
        vector_push(&labels, {key, text()});
    }
    return label_set_make(labels.at, labels.count, set);
}

static void add_run(void)
{
    int64_t since = number(), until = number();
    uint32_t run = store_add_run(store, &(struct run_start){"box", "boot", since, number(), 2});
    store_extend_run(store, run, until, number());
}

static void add_loss(void)
{
    int64_t since = number(), until = number(), count = number();
    store_add_loss(store, sample_kinds, (struct window){since, until}, text(), count);
}

static void add_thread(void)
{
    struct process process = {.host = text()};
    process.boot_id = text();
    process.pid = number();
    process.started = number();
    process.exec = number();
    process.is_brief = number();
    struct thread thread = {.process = store_add_process(store, &process), .tid = number()};
    thread.name = text();
    thread.program = text();
    scoped(vector) struct buffer set = {0};
    thread.labels = read_labels(&set);
    vector_push(&threads, {store_add_thread(store, &thread), string_pool_intern(&programs, thread.program)});
}

static uint32_t set_location(uint32_t module, uint64_t offset)
{
    scoped(vector) VECTOR(struct frame) frames = {0};
    while (fields) {
        const char *name = text();
        struct function function = {name, "", "", "", module, 0, 0, strstr(name, "+0x")};
        struct frame frame = {store_add_function(store, &function), 0, 0};
        const char *file = text();
        frame.file = *file ? store_add_file(store, file) : 0;
        frame.line = number();
        vector_push(&frames, frame);
    }
    return store_set_location(store, &(struct location){module, frames.count, frames.at, offset, false});
}

static void set_version(void)
{
    version = number();
}

static void add_location(void)
{
    const char *name = text();
    enum origin origin = !*name                      ? ORIGIN_MARKER
                         : !strcmp(name, "[kernel]") ? ORIGIN_KERNEL
                         : !strcmp(name, "[python]") ? ORIGIN_INTERPRETED
                                                     : ORIGIN_NATIVE;
    const char *path = origin == ORIGIN_KERNEL ? "6.1.0" : name; /* as fprofd stores it */
    uint32_t module = store_add_module(store, &(struct module){origin, name, path, "", hash_string(name, version), ""});
    vector_push(&locations, set_location(module, locations.count));
    vector_push(&location_modules, module);
}

static void set_labels(void)
{
    read_labels(&sample_labels);
}

static void add_event(void)
{
    int64_t time = number(), last = number();
    struct event event = {{time, last + 1}, .type = text()};
    event.text = text();
    event.count = number();
    event.host = text();
    event.pid = number();
    event.program = text();
    event.stack = text();
    for (char *at = (char *)event.stack; (at = strchr(at, ';'));)
        *at = '\n';
    scoped(vector) struct buffer set = {0};
    event.labels = read_labels(&set);
    store_add_event(store, &event);
}

static void add_sample(void)
{
    int64_t time = number(), weight = number(), count = number();
    struct script_thread thread = threads.at[number()];
    uint32_t place = id_map_intern(&block_places, pair_key(time / FINE_SLOT, thread.program), blocks.count + 1);
    if (place > blocks.count)
        vector_push(&blocks,
                    {.key = {sampled_kind, time - time % FINE_SLOT, string_pool_text(&programs, thread.program), 0}});
    struct block_builder *builder = &blocks.at[place - 1].builder;
    scoped(vector) VECTOR(uint32_t) stack = {0};
    while (fields)
        vector_push(&stack, locations.at[number()]);
    vector_push(&builder->samples,
                {time, weight,
                 labelled_owners_add(&builder->labels, thread.id,
                                     (struct label_set){buffer_text(&sample_labels), sample_labels.count}),
                 block_add_stack(builder, stack.at, stack.count), (uint64_t)count});
}

/* Its window, and then for each point the metric, a thread's number or a cgroup's key, and the value. */
static void add_reading(void)
{
    scoped(metric_block) struct metric_block block = {0};
    int64_t since = number(), until = number();
    vector_push(&block.spans, {{since, until}, until - since, ALL_METRICS});
    while (fields) {
        struct metric_point point = {.metric = number()};
        point.subject = number();
        point.subject = metric_point_is_of_thread(&point) ? threads.at[point.subject].id : point.subject;
        point.value = number();
        vector_push(&block.points, point);
    }
    store_write_metrics(store, &block, TIER_FINE, false);
}

static void put_blocks(void)
{
    vector_each (block, &blocks) {
        store_put_block(store, &block->key, &block->builder, 0);
        block_builder_cleanup(&block->builder);
    }
    blocks.count = 0;
    id_map_clear(&block_places);
}

static void set_kind(void)
{
    const struct sample_kind *kind = sample_kind_named(text());
    if (kind != sampled_kind)
        put_blocks();
    sampled_kind = kind;
}

static void rename_location(void)
{
    put_blocks();
    int64_t location = number();
    set_location(location_modules.at[location], location);
}

static void keep_up(void)
{
    put_blocks();
    int64_t now = number(), age = number();
    struct retention retention = {age, number()};
    if (error_report(store_commit(store)))
        exit(EXIT_FAILURE);
    store_keep_up(store, &retention, now, INT64_MAX);
}

static void rebuild_indexes(void)
{
    if (error_report(store_rebuild_indexes(store)))
        exit(EXIT_FAILURE);
}

static struct error *follow_script(void)
{
    static const struct {
        const char *verb;
        void (*add)(void);
    } verbs[] = {
        {"run", add_run},         {"loss", add_loss},     {"thread", add_thread},       {"location", add_location},
        {"sample", add_sample},   {"keep", keep_up},      {"version", set_version},     {"rename", rename_location},
        {"kind", set_kind},       {"labels", set_labels}, {"reindex", rebuild_indexes}, {"event", add_event},
        {"reading", add_reading},
    };
    scoped(memory) char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        *strchrnul(line, '\n') = 0;
        fields = line;
        const char *verb = text();
        for (size_t i = 0; i < COUNT_OF(verbs); i++)
            if (!strcmp(verb, verbs[i].verb))
                verbs[i].add();
    }
    put_blocks();
    return store_commit(store);
}

int main(int argc, char **argv)
{
    struct error *error = argc == 2 ? store_writer_open(argv[1], &store) : error_new("usage: make_database PATH");
    if (!error) {
        error = follow_script();
        store_writer_close(store);
    }
    return error_report(error);
}
