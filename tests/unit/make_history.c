/*
 * make_history PATH START MINUTES [all] appends the CPU samples of a busy 64-CPU host, from START in seconds since
 * 1970. With `all`, it adds the other default kinds, metrics, deploys and tenants. It prints the microseconds of CPU
 * that storing took for each sample, rollups included. With 0 minutes it adds the hourly metrics of the 30 days before
 * START's, and rolls up.
 */
#include <math.h>

#include "common/hash.h"
#include "common/id_map.h"
#include "schema/upkeep/upkeep.h"
#include "schema/write/metric_writer.h"

#define PERIOD (SECOND / 99)

enum {
    SAMPLES_PER_SLOT = 32000,
    PROCESSES = 300,
    FIRST_PID = 100,
    PROGRAMS = 30, /* and one more, for the brief processes */
    BRIEF_PER_SLOT = 200,
    FUNCTIONS = 20000, /* in each program */
    SITES = 16,        /* in each function */
    DAEMONS = 60,      /* idle, and each a program of its own after those */
    ALL_PROGRAMS = PROGRAMS + 1 + DAEMONS,
    /* These kinds take all that their budgets allow. */
    WAITS_PER_SLOT = 64 * 10 * 10,
    POOL_WAITS_PER_SLOT = DAEMONS * 2 * 16 * 2, /* each has two pools, and a slot two commits */
    WAITS_PER_BLOCKING = 5,
    WAIT_PLACES = 200, /* in each program */
    /* A tenth of the processes change their memory all the time. The others send their profile every 5 minutes. */
    GROWING_PROCESSES = PROCESSES / 10,
    PROFILE_STACKS = 100,
    TOUCH_PLACES = 2000,
    SLOTS_PER_DEPLOY = 120,
    PROGRAMS_PER_LABELLED = 5,
    TENANTS = 200,
};

enum kind {
    CPU,
    OFFCPU,
    BLOCKING,
    RESIDENT,
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {KIND_CPU, KIND_OFFCPU, "blocking", KIND_RESIDENT};

struct slot {
    int64_t start;
    struct block_builder blocks[KIND_COUNT][ALL_PROGRAMS];
};

static struct store_writer *store;
static uint64_t seed;
static bool has_all_defaults;
static int64_t spent; /* in the store */
static char names[ALL_PROGRAMS][16];
static uint32_t modules[ALL_PROGRAMS];
static int64_t deployed[ALL_PROGRAMS];
static uint32_t threads[PROCESSES + DAEMONS];

static double chance(void)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (double)(seed >> 11) / (double)(UINT64_C(1) << 53);
}

static uint32_t location_of(uint32_t program, uint32_t function, uint32_t site)
{
    uint64_t offset = function * SITES + site;
    uint32_t id = store_find_location(store, modules[program], offset);
    if (id)
        return id;
    scoped(memory) char *name = xasprintf("%s::module_%u::function_%u", names[program], function % 97, function);
    struct frame frame = {store_add_function(store, &(struct function){name, "", "", "", .module = modules[program]}),
                          store_add_file(store, names[program]), 1 + site};
    return store_set_location(store, &(struct location){modules[program], 1, &frame, offset, false});
}

/* A walk through a fixed call graph. It branches more as it deepens, so new stacks never stop coming. */
static uint32_t random_stack(uint32_t program, uint32_t *locations)
{
    uint32_t depth = 0, function = 0;
    for (uint32_t wanted = 15 + (uint32_t)(chance() * 30); depth < wanted; depth++) {
        uint32_t site = 0;
        while (site + 1 < SITES && chance() < (depth + 1 == wanted ? 0.7 : depth < 8 ? 0.02 : 0.12))
            site++;
        locations[depth] = location_of(program, function, site);
        uint64_t call = function * SITES + site;
        double draw = (double)(hash_bytes(&call, sizeof(call), program) >> 11) / (double)(UINT64_C(1) << 53);
        function = site || function > 64 ? (uint32_t)(FUNCTIONS * pow(draw, 3)) : function + 1;
    }
    return depth;
}

/* The same stack each time. */
static uint32_t stack_of_place(struct block_builder *builder, uint32_t program, uint64_t place)
{
    uint32_t locations[64];
    uint64_t resumed = seed;
    seed = hash_step(program, place);
    uint32_t depth = random_stack(program, locations);
    seed = resumed;
    return block_add_stack(builder, locations, depth);
}

/* The long-lived processes are numbered from 0, and the daemons come last. */
static uint32_t program_of(uint32_t process)
{
    return process < PROCESSES ? process % PROGRAMS : PROGRAMS + 1 + process - PROCESSES;
}

static uint32_t thread_of(uint32_t pid, int64_t started, uint32_t program)
{
    scoped(memory) char *unit = xasprintf("%s.service", names[program]), *cgroup = xasprintf("/system.slice/%s", unit);
    scoped(vector) struct buffer bytes = {0};
    struct label labels[] = {{"cgroup", cgroup}, {"uid", "0"}, {"unit", unit}, {"user", "root"}};
    spent -= clock_now(CLOCK_THREAD_CPUTIME_ID);
    uint32_t process =
        store_add_process(store, &(struct process){"big", "boot", pid, started, .is_brief = program == PROGRAMS});
    uint32_t thread = store_add_thread(store, &(struct thread){process, pid, names[program], names[program],
                                                               label_set_make(labels, COUNT_OF(labels), &bytes)});
    spent += clock_now(CLOCK_THREAD_CPUTIME_ID);
    return thread;
}

/* Long-lived processes keep their rows, as fprofd remembers them. */
static uint32_t thread_of_process(uint32_t process)
{
    if (!threads[process])
        threads[process] = thread_of(FIRST_PID + process, deployed[program_of(process)], program_of(process));
    return threads[process];
}

static void add_build(uint32_t program)
{
    const char *name = names[program];
    modules[program] =
        store_add_module(store, &(struct module){ORIGIN_NATIVE, name, name, "", 1 + (uint64_t)deployed[program], ""});
}

/* Its processes start anew, and all its locations are new. */
static void deploy(uint32_t program, int64_t time)
{
    deployed[program] = time;
    add_build(program);
    for (uint32_t process = program; process < PROCESSES; process += PROGRAMS)
        threads[process] = 0;
    scoped(memory) char *unit = xasprintf("%s.service", names[program]);
    scoped(vector) struct buffer bytes = {0};
    struct label_set labels = label_set_make(&(struct label){"unit", unit}, 1, &bytes);
    store_add_event(store,
                    &(struct event){{time, time + 1}, EVENT_DEPLOY, "", 1, "big", 0, names[program], labels, ""});
}

static uint32_t owner_of_request(struct block_builder *builder, uint32_t process)
{
    uint32_t thread = thread_of_process(process);
    if (!has_all_defaults || program_of(process) % PROGRAMS_PER_LABELLED)
        return thread;
    scoped(memory) char *tenant = xasprintf("tenant%u", (uint32_t)(TENANTS * pow(chance(), 3)));
    scoped(vector) struct buffer bytes = {0};
    return labelled_owners_add(&builder->labels, thread, label_set_make(&(struct label){"tenant", tenant}, 1, &bytes));
}

static uint32_t random_process(void)
{
    return (uint32_t)(PROCESSES * pow(chance(), 3));
}

/* A tenth goes to brief processes. The first of the others gets about a seventh of the rest. */
static void draw_cpu(struct slot *slot)
{
    for (uint32_t i = 0, locations[64], thread = 0; i < SAMPLES_PER_SLOT; i++) {
        uint32_t process = i % 10 ? random_process() : 0, program = i % 10 ? program_of(process) : PROGRAMS;
        if (i % (SAMPLES_PER_SLOT / BRIEF_PER_SLOT) == 0)
            thread = thread_of(
                1000 + (uint32_t)(slot->start / FINE_SLOT * BRIEF_PER_SLOT + i / (SAMPLES_PER_SLOT / BRIEF_PER_SLOT)) %
                           4000000,
                slot->start, PROGRAMS);
        struct block_builder *builder = &slot->blocks[CPU][program];
        uint32_t stack = block_add_stack(builder, locations, random_stack(program, locations));
        vector_push(&builder->samples, {slot->start + i * (FINE_SLOT / SAMPLES_PER_SLOT), PERIOD,
                                        i % 10 ? owner_of_request(builder, process) : thread, stack, 1});
    }
}

/* A place has one cause, and is woken by one of a few programs. */
static void add_wait(struct slot *slot, enum kind kind, uint32_t process, uint32_t place)
{
    static const char *const causes[] = {"idle", "timer", "network", "lock", "pipe", "disk", "preempted"};
    uint32_t program = program_of(process), other = (program + place + (uint32_t)(4 * pow(chance(), 4))) % PROGRAMS;
    struct block_builder *builder = &slot->blocks[kind][program];
    scoped(vector) struct buffer bytes = {0};
    struct label labels[] = {{"cause", causes[place % COUNT_OF(causes)]},
                             {kind == OFFCPU ? "waker" : "waiter", names[other]}};
    uint32_t owner = labelled_owners_add(&builder->labels, thread_of_process(process),
                                         label_set_make(labels, COUNT_OF(labels), &bytes));
    int64_t offset = (int64_t)(chance() * FINE_SLOT / 2), length = 1 + (int64_t)(pow(chance(), 3) * FINE_SLOT / 2);
    uint32_t stack = stack_of_place(builder, program, pair_key(kind, place));
    vector_push(&builder->samples, {slot->start + offset, length, owner, stack, 1});
}

static void draw_waits(struct slot *slot)
{
    for (uint32_t i = 0; i < WAITS_PER_SLOT; i++)
        add_wait(slot, OFFCPU, random_process(), (uint32_t)(WAIT_PLACES * pow(chance(), 3)));
    for (uint32_t i = 0; i < POOL_WAITS_PER_SLOT; i++)
        add_wait(slot, OFFCPU, PROCESSES + i % DAEMONS, i / DAEMONS % 2);
    for (uint32_t i = 0; i < (WAITS_PER_SLOT + POOL_WAITS_PER_SLOT) / WAITS_PER_BLOCKING; i++)
        add_wait(slot, BLOCKING, random_process(), (uint32_t)(WAIT_PLACES * pow(chance(), 3)));
}

static void add_profile(struct slot *slot, uint32_t process, int64_t time)
{
    uint32_t program = program_of(process);
    struct block_builder *builder = &slot->blocks[RESIDENT][program];
    for (uint32_t i = 0; i < (process < PROCESSES ? PROFILE_STACKS : PROFILE_STACKS / 10); i++) {
        uint32_t stack =
            stack_of_place(builder, program, pair_key(RESIDENT, (uint32_t)(TOUCH_PLACES * pow(chance(), 3))));
        vector_push(&builder->samples,
                    {time, 4096 * (128 + (int64_t)(chance() * 1000)), thread_of_process(process), stack, 1});
    }
}

static void draw_profiles(struct slot *slot)
{
    for (uint32_t process = 0; process < PROCESSES + DAEMONS; process++) {
        if (process < GROWING_PROCESSES || (slot->start / FINE_SLOT + process) % (5 * MINUTE / FINE_SLOT) == 0)
            add_profile(slot, process, slot->start);
        if (process < GROWING_PROCESSES)
            add_profile(slot, process, slot->start + FINE_SLOT / 2);
    }
}

static void add_figure(struct metric_block *block, enum metric_id metric, uint32_t subject, double value)
{
    vector_push(&block->points, {(int64_t)value, subject, 0, (uint8_t)metric});
}

/* Every figure of the servers changes in every slot, and none of the daemons'. Each program has a cgroup. */
static void store_metrics(int64_t start, enum tier tier)
{
    scoped(metric_block) struct metric_block block = {0};
    int64_t length = tier_slot(tier);
    vector_push(&block.spans, {{start, start + length}, length, ALL_METRICS});
    for (uint32_t process = 0; process < PROCESSES + DAEMONS; process++) {
        uint32_t thread = thread_of_process(process);
        bool is_busy = process < PROCESSES;
        add_figure(&block, METRIC_RSS, thread, (double)(hash_step(1, process) >> 35) + is_busy * chance() * (1 << 22));
        for (enum metric_id metric = METRIC_READ; is_busy && metric <= METRIC_WRITTEN; metric++)
            add_figure(&block, metric, thread, chance() * (double)length / 1000);
        add_figure(&block, LINK_TO_QUOTA, thread, program_of(process));
        add_figure(&block, LINK_TO_PRESSURE, thread, program_of(process));
    }
    for (uint32_t program = 0; program < PROGRAMS; program++)
        for (enum metric_id metric = METRIC_THROTTLED; metric < METRIC_COUNT; metric++)
            add_figure(&block, metric, program, chance() * (double)length / 10);
    store_write_metrics(store, &block, tier, false);
}

/* Adds to `samples`. */
static struct error *store_slot(struct slot *slot, uint32_t run, int64_t *samples)
{
    uint64_t count = 0;
    for (enum kind kind = CPU; kind < KIND_COUNT; kind++) {
        struct sample_kind stored = {kind_names[kind], kind == RESIDENT ? BYTES_UNIT : NANOSECONDS_UNIT,
                                     .lasts = kind == OFFCPU};
        for (uint32_t program = 0; program < ALL_PROGRAMS; program++) {
            struct block_builder *builder = &slot->blocks[kind][program];
            count += builder->samples.count;
            if (builder->samples.count)
                store_put_block(store, &(struct block_key){&stored, slot->start, names[program], 0}, builder, 0);
            block_builder_cleanup(builder);
        }
    }
    if (has_all_defaults)
        store_metrics(slot->start, TIER_FINE);
    store_extend_run(store, run, slot->start + FINE_SLOT, count);
    *samples += (int64_t)count;
    return store_commit(store);
}

static struct error *keep_up(int64_t now)
{
    store_keep_up(store, &(struct retention){31 * DAY, UINT64_C(2) << 30}, now, INT64_MAX);
    return store_commit(store);
}

static struct error *make(const char *path, int64_t start, int64_t length)
{
    TRY(store_writer_open(path, &store));
    for (uint32_t i = 0; i < ALL_PROGRAMS; i++) {
        snprintf(names[i], sizeof(names[i]), i < PROGRAMS ? "server%u" : i == PROGRAMS ? "compiler" : "daemon%u", i);
        add_build(i);
    }
    if (!length) {
        for (int64_t today = slot_floor(start, TIER_DAY), hour = today - 30 * DAY; hour < today; hour += HOUR)
            store_metrics(hour, TIER_HOUR);
        TRY(store_commit(store));
        return keep_up(start);
    }
    uint32_t run = store_add_run(store, &(struct run_start){"big", "boot", start, PERIOD, 64});
    int64_t samples = 0;
    seed = (uint64_t)start;
    for (int64_t time = start; time < start + length; time += FINE_SLOT) {
        scoped(memory) struct slot *slot = xcalloc(1, sizeof(*slot));
        store_set_time(store, slot->start = time);
        int64_t number = (time - start) / FINE_SLOT;
        if (has_all_defaults && number && number % SLOTS_PER_DEPLOY == 0)
            deploy((uint32_t)(number / SLOTS_PER_DEPLOY % PROGRAMS), time);
        draw_cpu(slot);
        if (has_all_defaults) {
            draw_waits(slot);
            draw_profiles(slot);
        }
        spent -= clock_now(CLOCK_THREAD_CPUTIME_ID);
        TRY(store_slot(slot, run, &samples));
        TRY(keep_up(time + FINE_SLOT));
        spent += clock_now(CLOCK_THREAD_CPUTIME_ID);
    }
    printf("%.3f\n", (double)spent / (double)samples / MICROSECOND);
    return NULL;
}

int main(int argc, char **argv)
{
    has_all_defaults = argc == 5 && !strcmp(argv[4], "all");
    struct error *error = argc == 4 || has_all_defaults
                              ? make(argv[1], strtoll(argv[2], NULL, 10) * SECOND, strtoll(argv[3], NULL, 10) * MINUTE)
                              : error_new("usage: make_history PATH START MINUTES [all]");
    store_writer_cleanup(&store);
    return error_report(error);
}
