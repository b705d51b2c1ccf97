/*
 * Resident memory. A record of this kind is the first touch of a page, and only its stack is kept. Later a profile
 * names the touches whose pages are still there, and is stored whole.
 */
#include "daemon/kinds/resident.h"

#include <sys/param.h>

#include "common/budget.h"
#include "common/hash.h"
#include "daemon/capture/event_pace.h"
#include "daemon/helpers/calls/timer_source.h"
#include "daemon/kinds/kept_stacks.h"
#include "daemon/kinds/source.h"
#include "schema/model/levels.h"

#define STACK_SWEEP_INTERVAL MINUTE

_Static_assert(RESIDENT_RESEND_INTERVAL < LEVEL_LIFETIME, "a running process always has a profile");

enum {
    FAULTS_A_SECOND = 300, /* on each CPU */
    RECORDED_FAULTS_A_SECOND = 10000,
    LEAST_STEP = 512 << 10,
    LOOK_OUTPUT_STEP = 2048,
    CHURNING_STACKS_MAX = 256,
};

struct touch {
    u32 serial;
    uint64_t stack;
};

struct touched_process {
    u64 key;
    int64_t heard_of;
    VECTOR(struct touch) touches;
    struct id_map churning; /* the stacks whose pages have been seen to go, since it was last emptied */
};

struct resident_state {
    VECTOR(struct touched_process) processes;
    struct id_map place_of_process;
    struct kept_stacks stacks;
    int64_t swept;
    bool has_complained;
};

/*
 * The bytes between samples. Their weights come from the kernel's count of pages, which moves by up to 64 at a time, or
 * by two for each CPU. A step is at least half of that, so that one sample can take a whole move.
 */
static int64_t least_step(void)
{
    return MAX(LEAST_STEP, MAX(32, sysconf(_SC_NPROCESSORS_CONF)) * sysconf(_SC_PAGESIZE));
}

static struct kind_needs prepare(struct probes *probes, const struct sampler_scope *scope, int64_t timer_period)
{
    /* A sample costs about as much as one of the timer, and a recording can afford more. */
    u32 frequency = (u32)(SECOND / timer_period);
    probes_set(probes, "touches_a_second", scope->family == FAMILY_ANY ? frequency / 2 + 1 : frequency * 4);
    probes_size_map(probes, "watches",
                    (u32)(budget_share(SHARE_WATCHED_PAGES) / (WATCHED_PAGES_MAX * sizeof(struct watched_page))));
    probes_load(probes, "on_page_fault");
    probes_use(probes, "on_memory_exit");
    probes_use(probes, "on_memory_exec");
    probes_use_iterator(probes, (struct iterator_use){"look_at_memory", LOOK_OUTPUT_STEP, .runs_at_the_start = true});
    return (struct kind_needs){least_step(), .spare_scratch = USUAL_SPARE_SCRATCH};
}

static struct error *attach(struct probes *probes, const struct sampler_scope *scope, struct helper *event_source)
{
    int64_t rate = scope->is_recording ? RECORDED_FAULTS_A_SECOND : FAULTS_A_SECOND;
    /* This event comes after the fault, when its page is there. */
    struct event_code served_faults = {PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_PAGE_FAULTS_MIN}};
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        int event = -1;
        TRY(timer_source_open_event(event_source, (size_t)cpu, served_faults, 0, &event));
        if (event < 0 && errno != ENODEV)
            return error_errno("cannot count the page faults of CPU %ld", cpu);
        if (event >= 0 && !probes_attach_to_paced_event(probes, "on_page_fault", event, rate))
            return error_errno("cannot follow the page faults of CPU %ld", cpu);
    }
    return NULL;
}

static struct touched_process *find_process(struct resident_state *state, const struct task_identity *task)
{
    u64 key = process_key(task);
    uint32_t place = id_map_intern(&state->place_of_process, key, (uint32_t)state->processes.count + 1);
    if (place > state->processes.count)
        vector_push(&state->processes, {.key = key});
    state->processes.at[place - 1].heard_of = clock_now(CLOCK_MONOTONIC);
    return &state->processes.at[place - 1];
}

static void touched_process_cleanup(struct touched_process *process)
{
    vector_free(&process->touches);
    id_map_free(&process->churning);
}

static void drop_process(struct resident_state *state, struct touched_process *process)
{
    touched_process_cleanup(process);
    id_map_set(&state->place_of_process, vector_last(&state->processes)->key,
               (uint32_t)(process - state->processes.at) + 1);
    id_map_remove(&state->place_of_process, process->key);
    *process = state->processes.at[--state->processes.count];
}

/* A page outlives the request that touched it, so the sample's own labels are left out. */
static void add(struct sample_output *out, const struct sample_record *record, struct new_sample *sample)
{
    struct resident_state *state = out->states[KIND_ID_RESIDENT];
    uint64_t stack = hash_bytes(sample->locations, sample->stack->depth * sizeof(*sample->locations), 0);
    sample->labels = (struct label_set){0};
    if (state->stacks.bytes < budget_share(SHARE_RESIDENT_STACKS))
        kept_stacks_add(&state->stacks, stack, sample);
    vector_push(&find_process(state, &record->task)->touches, {(u32)record->detail, stack});
}

/* One stack's part of a profile, in pages. */
struct stack_share {
    uint64_t stack;
    int64_t settled, fresh;
    bool churns;
};

struct tallying {
    VECTOR(struct stack_share) shares;
    struct id_map share_of_stack, page_of_serial;
};

static void tallying_cleanup(struct tallying *tallying)
{
    vector_free(&tallying->shares);
    id_map_free(&tallying->share_of_stack);
    id_map_free(&tallying->page_of_serial);
}

static struct stack_share *share_of(struct tallying *tallying, uint64_t stack)
{
    uint32_t place = id_map_intern(&tallying->share_of_stack, stack, (uint32_t)tallying->shares.count + 1);
    if (place > tallying->shares.count)
        vector_push(&tallying->shares, {.stack = stack});
    return &tallying->shares.at[place - 1];
}

/* Also forgets the touches whose pages have gone. */
static void tally_pages(struct tallying *tallying, struct touched_process *process,
                        const struct resident_record *record)
{
    const struct watched_page *pages = (const struct watched_page *)(record + 1);
    for (uint32_t i = 0; i < (record->record.size - sizeof(*record)) / sizeof(*pages); i++)
        id_map_set(&tallying->page_of_serial, pages[i].serial, i + 1);
    if (process->churning.count > CHURNING_STACKS_MAX)
        id_map_clear(&process->churning);
    /* A full list merges pages, which then seem to have gone. */
    bool may_have_merged = tallying->page_of_serial.count > WATCHED_PAGES_MAX * 9 / 10;
    size_t kept = 0;
    vector_each (touch, &process->touches) {
        struct stack_share *share = share_of(tallying, touch->stack);
        uint32_t place = id_map_get(&tallying->page_of_serial, touch->serial);
        if (!place && !may_have_merged)
            id_map_set(&process->churning, touch->stack, 1);
        share->churns = id_map_get(&process->churning, touch->stack);
        if (!place)
            continue;
        process->touches.at[kept++] = *touch;
        const struct watched_page *page = &pages[place - 1];
        bool is_fresh = !page->is_settled && record->seen - page->touched < SETTLING_MS;
        /* One that is marked as gone went after `seen`. */
        if (page->state == PAGE_RESIDENT || page->state == PAGE_GONE)
            *(is_fresh ? &share->fresh : &share->settled) += page->weight;
    }
    process->touches.count = kept;
}

static void add_placeholder(struct sample_output *out, struct store_writer *store, struct new_sample sample,
                            const char *name, int64_t pages)
{
    uint32_t location = store_add_placeholder(store, ORIGIN_NATIVE, MEMORY_MODULE, name);
    sample.stack = &(struct known_stack){.depth = 1};
    sample.locations = &location;
    sample.weight = pages * getpagesize();
    out->add(out, &sample);
}

static void store_profile(struct sample_output *out, struct store_writer *store, const struct resident_record *record,
                          const struct tallying *tallying, struct new_sample model)
{
    struct resident_state *state = out->states[KIND_ID_RESIDENT];
    int64_t watched = 0, unknown = (int64_t)record->private_pages;
    vector_each (share, &tallying->shares)
        watched += share->settled + share->fresh;
    double scale = watched > unknown ? (double)unknown / (double)watched : 1;
    vector_each (share, &tallying->shares) {
        struct new_sample sample = model;
        if (!kept_stacks_recall(&state->stacks, share->stack, &sample))
            continue;
        /* Churn would make two profiles differ by chance. But it may be what the OOM killer struck for. */
        bool hides_fresh = share->churns && record->occasion != PROFILE_AT_KILL;
        int64_t settled = (int64_t)((double)share->settled * scale), fresh = (int64_t)((double)share->fresh * scale);
        unknown -= settled + fresh;
        sample.weight = (settled + (hides_fresh ? 0 : fresh)) * getpagesize();
        sample.labels = model.labels;
        if (sample.weight)
            out->add(out, &sample);
    }
    if (unknown > 0)
        add_placeholder(out, store, model, MEMORY_UNKNOWN, unknown);
    /* Even if there are none, so that no profile is empty. */
    add_placeholder(out, store, model, MEMORY_OF_FILES, MAX((int64_t)record->file_pages, 1));
}

void resident_add_profile(struct sample_output *out, struct store_writer *store, const struct resident_record *record,
                          struct new_sample model)
{
    struct resident_state *state = out->states[KIND_ID_RESIDENT];
    if (record->lacks_page_tables && !state->has_complained)
        log_line("this kernel's page tables have an unknown form, so --kind resident will name no code");
    state->has_complained |= record->lacks_page_tables;
    struct touched_process *process = find_process(state, &record->task);
    model.kind = KIND_ID_RESIDENT;
    model.count = 1;
    model.labels = record->occasion == PROFILE_WHILE_RUNNING ? (struct label_set){0} : ENDED_LABELS;
    if (record->occasion != PROFILE_UNWANTED) {
        scoped(tallying) struct tallying tallying = {0};
        tally_pages(&tallying, process, record);
        store_profile(out, store, record, &tallying, model);
    }
    if (record->occasion != PROFILE_WHILE_RUNNING)
        drop_process(state, process);
}

static void sweep(void *context)
{
    struct resident_state *state = context;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (now - state->swept < STACK_SWEEP_INTERVAL)
        return;
    state->swept = now;
    /* The record of such a process's end was lost. */
    for (size_t i = state->processes.count; i--;)
        if (now - state->processes.at[i].heard_of > 2 * RESIDENT_RESEND_INTERVAL)
            drop_process(state, &state->processes.at[i]);
    vector_each (process, &state->processes)
        vector_each (touch, &process->touches)
            kept_stacks_recall(&state->stacks, touch->stack, &(struct new_sample){0});
    kept_stacks_sweep(&state->stacks);
}

static void forget(void *context)
{
    struct resident_state *state = context;
    vector_each (process, &state->processes)
        touched_process_cleanup(process);
    vector_free(&state->processes);
    id_map_free(&state->place_of_process);
    kept_stacks_cleanup(&state->stacks);
}

const struct source resident_source = {
    .prepare = prepare,
    .attach = attach,
    .add = add,
    .state_size = sizeof(struct resident_state),
    .sweep = sweep,
    .forget = forget,
};
