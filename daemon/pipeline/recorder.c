#include "daemon/pipeline/recorder.h"

#include <malloc.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "common/budget.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/records.h"
#include "daemon/capture/sampler_ring.h"
#include "daemon/capture/sampler_runtimes.h"
#include "daemon/events/watch.h"
#include "daemon/helpers/calls/footprint.h"
#include "daemon/kinds/resident.h"
#include "daemon/kinds/sources.h"
#include "daemon/labels/threads.h"
#include "daemon/pipeline/cpu_ledger.h"
#include "daemon/pipeline/flusher.h"
#include "daemon/pipeline/metric_meter.h"
#include "daemon/pipeline/sample_sink.h"
#include "daemon/pipeline/source_frames.h"

/* With nothing to store, the disk is left alone for this long. */
#define QUIET_COMMIT_INTERVAL MINUTE
/* Queries bring commits of their own, which need not all wear the disk. */
#define SHORTEST_FLUSH_INTERVAL (4 * SECOND)
#define LISTING_INTERVAL MINUTE
#define UPKEEP_SLICE (400 * MILLISECOND)
/* A disk that is nearly full fails on and off. */
#define SAME_COMPLAINT_INTERVAL (10 * MINUTE)

enum {
    PERIODS_PER_SLIGHT_LOSS = 100
};

#define AS_TEXT(name, text) text,
static const char *const loss_texts[] = {LOSSES(AS_TEXT)};

struct recorder {
    struct sampler *sampler;
    struct storage *storage;
    struct store_writer *store; /* NULL, like `stacks`, while there is no database */
    struct this_boot boot;
    struct run_start start;
    uint32_t run; /* 0 until the next commit adds its row */
    struct stacks *stacks;
    struct threads_of_epoch threads[2];
    u32 epoch;
    struct sample_sink sink;
    struct event_watch events;
    struct metric_meter metrics;
    uint64_t program_time; /* at the latest checkpoint */
    uint64_t lost_here[KIND_ID_COUNT][LOSS_COUNT];
    struct counters committed; /* the kernel's counts and ours, as far as they are stored */
    int64_t committed_time;
    uint64_t committed_cpu_samples;
    struct cpu_ledger ledger;
    bool is_failing, has_new_samples;
    bool lacks_lasting_stack; /* of a thread that goes on waiting */
    struct error *failure;    /* the latest */
    struct retention retention;
    int64_t boot_time, next_upkeep, next_flush, next_listing, last_sweep;
    bool needs_flush;
    bool upkeep_is_failing, was_cramped;
    struct {
        bool stands;
        int code;
        int64_t quiet_until;
    } complaint;
};

static void complain(struct recorder *recorder, const struct error *error)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (recorder->complaint.stands ||
        (error->code == recorder->complaint.code && now < recorder->complaint.quiet_until))
        return;
    log_line("dropping samples until the database can be written: %s", error->message);
    recorder->complaint.stands = true;
    recorder->complaint.code = error->code;
    recorder->complaint.quiet_until = now + SAME_COMPLAINT_INTERVAL;
}

/* The ids that the store gave out since its last commit are void, and so is all that holds them. */
static void recover(struct recorder *recorder, struct error *error)
{
    error_free(recorder->failure);
    recorder->failure = error;
    recorder->is_failing = true;
    bool is_repaired = recorder->store && storage_repair(recorder->storage, error);
    bool is_lost = recorder->store && !is_repaired && storage_is_lost(error);
    /* Notes on code outlast a failed commit, but not their store. They go first, as stacks need them. */
    if (is_lost || !recorder->store)
        sampler_start_code_generation(recorder->sampler);
    sampler_resend(recorder->sampler);
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        recorder->lost_here[kind][LOST_NOT_WRITTEN] += recorder->sink.uncommitted[kind];
    sample_sink_forget(&recorder->sink);
    threads_forget_ids(&recorder->threads[0]);
    threads_forget_ids(&recorder->threads[1]);
    metric_meter_forget_ids(&recorder->metrics);
    if (is_lost) {
        stacks_free(take(&recorder->stacks));
        storage_give_up(recorder->storage, error);
        recorder->store = NULL;
        recorder->run = 0;
        return;
    }
    if (recorder->store)
        stacks_forget(recorder->stacks);
    if (!is_repaired)
        complain(recorder, error);
}

static void restore_storage(struct recorder *recorder)
{
    struct error *error = storage_restore(recorder->storage);
    if (error) {
        recover(recorder, error);
    } else if (!recorder->store) {
        recorder->store = recorder->storage->store;
        store_share_out_room(recorder->store, &recorder->retention, clock_now(CLOCK_REALTIME));
        recorder->stacks = stacks_new(recorder->sampler, recorder->store);
    }
}

/* Comes before a checkpoint's own samples, so that those go to the new file. */
static void check_storage(struct recorder *recorder)
{
    struct error *error = recorder->store ? storage_check(recorder->storage) : NULL;
    if (error && storage_is_lost(error))
        recover(recorder, error);
    else
        error_free(error);
    restore_storage(recorder);
}

/* The kernel's counts and ours, since the start. */
static struct counters count_all(const struct recorder *recorder, const struct checkpoint *checkpoint)
{
    struct counters all = checkpoint->counters;
    all.taken += recorder->sink.taken;
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        for (int reason = 0; reason < LOSS_COUNT; reason++)
            all.lost[kind][reason] += recorder->lost_here[kind][reason] + recorder->sink.lost[kind][reason];
    return all;
}

/* On a virtual machine the timer skips a turn every few seconds, and a row for each would outweigh the samples. */
static void store_loss(const struct recorder *recorder, enum kind_id kind, enum loss_reason reason,
                       struct window window, uint64_t count)
{
    int64_t slight_spacing = recorder->start.period * PERIODS_PER_SLIGHT_LOSS / MAX(recorder->start.cpus, 1);
    if (reason != LOST_TIMER_SKIPPED ||
        !store_extend_slight_loss(recorder->store, window, loss_texts[reason], count, slight_spacing))
        store_add_loss(recorder->store, &recorder->sink.kinds[kind], window, loss_texts[reason], count);
}

/* Counts the losses since the last commit. Given a window, it also stores them. */
static uint64_t unrecorded_losses(const struct recorder *recorder, const struct checkpoint *checkpoint,
                                  const struct window *window)
{
    struct counters all = count_all(recorder, checkpoint);
    uint64_t sum = 0;
    for (int kind = 0; kind < KIND_ID_COUNT; kind++) {
        for (int reason = 0; reason < LOSS_COUNT; reason++) {
            uint64_t count = all.lost[kind][reason] - recorder->committed.lost[kind][reason];
            if (count && window)
                store_loss(recorder, (enum kind_id)kind, (enum loss_reason)reason, *window, count);
            sum += count;
        }
    }
    return sum;
}

static uint64_t uncommitted_cpu_samples(const struct recorder *recorder)
{
    uint64_t sum = 0;
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        sum += sources[kind]->is_cpu_time ? recorder->sink.uncommitted[kind] : 0;
    return sum;
}

static void note_commit(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    if (recorder->complaint.stands)
        log_line("the database can be written again; %lu samples were dropped",
                 unrecorded_losses(recorder, checkpoint, NULL));
    recorder->complaint.stands = recorder->is_failing = recorder->has_new_samples = false;
    recorder->committed = count_all(recorder, checkpoint);
    recorder->committed_time = checkpoint->time;
    recorder->committed_cpu_samples += uncommitted_cpu_samples(recorder);
    recorder->ledger.unwritten = (struct cpu_account){0};
    event_watch_note_commit(&recorder->events);
    memset(recorder->sink.uncommitted, 0, sizeof(recorder->sink.uncommitted));
}

static void commit(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    struct window since_last = {MIN(recorder->committed_time, checkpoint->time), checkpoint->time + 1};
    recorder->start.time = since_last.since;
    uint32_t run = recorder->run ? recorder->run : store_add_run(recorder->store, &recorder->start);
    unrecorded_losses(recorder, checkpoint, &since_last);
    lifetimes_check(&recorder->boot.lifetimes, recorder->store);
    open_blocks_write(&recorder->sink.blocks, recorder->store, checkpoint->time);
    store_extend_run(recorder->store, run, checkpoint->time,
                     count_all(recorder, checkpoint).taken - recorder->committed.taken);
    if (recorder->ledger.unwritten.period)
        store_add_cpu_account(recorder->store, &recorder->ledger.unwritten);
    event_watch_write(&recorder->events, recorder->store, recorder->boot_time);
    metric_meter_write(&recorder->metrics, recorder->store);
    struct error *error = store_commit(recorder->store);
    if (error) {
        recover(recorder, error);
        return;
    }
    recorder->run = run;
    note_commit(recorder, checkpoint);
}

/* If the commit finds the database damaged, a new one at least gets the count of what was lost. */
static void commit_somewhere(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    if (!recorder->store)
        return;
    commit(recorder, checkpoint);
    if (recorder->store)
        return;
    restore_storage(recorder);
    if (recorder->store)
        commit(recorder, checkpoint);
}

struct error *recorder_open(struct sampler *sampler, struct storage *storage, int64_t started, int64_t period,
                            unsigned cpus, const struct cpu_reading *first_reading, const struct retention *retention,
                            struct recorder **out)
{
    scoped(recorder) struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    recorder->sampler = sampler;
    sample_sink_start(&recorder->sink, sampler);
    event_watch_start(&recorder->events, &recorder->boot, sampler);
    recorder->sink.output.deaths = &recorder->events.deaths;
    recorder->storage = storage;
    recorder->committed_time = started;
    TRY(this_boot_read(&recorder->boot));
    metric_meter_start(&recorder->metrics, &recorder->boot, started);
    recorder->boot.processes.keeps_arguments = sampler_keeps_arguments(sampler);
    recorder->ledger.last = (struct cpu_totals){started, *first_reading, 0, 0};
    recorder->retention = *retention;
    recorder->last_sweep = clock_now(CLOCK_MONOTONIC);
    recorder->boot_time = kernel_boot_time();
    recorder->start = (struct run_start){recorder->boot.host, recorder->boot.id, started, period, cpus};
    restore_storage(recorder);
    commit_somewhere(recorder, &(struct checkpoint){.time = started});
    *out = take(&recorder);
    return NULL;
}

void recorder_close(struct recorder *recorder)
{
    if (recorder->stacks)
        stacks_free(recorder->stacks);
    threads_free(&recorder->threads[0]);
    threads_free(&recorder->threads[1]);
    sample_sink_cleanup(&recorder->sink);
    event_watch_cleanup(&recorder->events);
    metric_meter_cleanup(&recorder->metrics);
    this_boot_cleanup(&recorder->boot);
    error_free(recorder->failure);
    free(recorder);
}

static void add_sample(struct recorder *recorder, const struct sample_record *record, int64_t boot_time)
{
    int64_t time = MAX(boot_time + (int64_t)record->time, 0);
    recorder->has_new_samples = true;
    struct new_sample sample;
    if (!recorder->store || !sample_sink_draft(&recorder->sink, recorder->stacks, record, time, &sample)) {
        recorder->lost_here[record->kind][recorder->is_failing ? LOST_NOT_WRITTEN : LOST_STACK_MISSING] +=
            record->count;
        recorder->lacks_lasting_stack |= record->end == STACK_AS_BEFORE;
        return;
    }
    if (!sample.thread.id)
        sample.thread =
            threads_find(&recorder->threads[record->epoch % 2], recorder->store, &recorder->boot, &record->task);
    struct known_process *process = sources[record->kind]->is_cpu_time
                                        ? process_table_find(&recorder->boot.processes, process_of(&record->task))
                                        : NULL;
    if (process)
        process->was_seen_running = true;
    sample_sink_add(&recorder->sink, record, &sample);
}

static void add_profile(struct recorder *recorder, const struct resident_record *record, int64_t boot_time)
{
    struct new_sample model = {.time = MAX(boot_time + (int64_t)record->time, 0)};
    if (record->occasion != PROFILE_UNWANTED)
        model.thread =
            threads_find(&recorder->threads[record->epoch % 2], recorder->store, &recorder->boot, &record->task);
    resident_add_profile(&recorder->sink.output, recorder->store, record, model);
}

/* Between commits. An open block would have the store index all its names again. */
static void make_room(struct recorder *recorder)
{
    bool drops_indexes = stacks_have_filled_indexes(recorder->stacks);
    open_blocks_close_large(&recorder->sink.blocks, recorder->store, drops_indexes);
    if (drops_indexes)
        store_drop_indexes(recorder->store);
}

static void ask_for_missing_processes(struct recorder *recorder)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (!recorder->boot.lacks_process || now < recorder->next_listing)
        return;
    sampler_ask_for_processes(recorder->sampler);
    recorder->boot.lacks_process = false;
    recorder->next_listing = now + LISTING_INTERVAL;
}

static void add_batch(struct recorder *recorder, const struct batch *batch)
{
    if (recorder->epoch != batch->epoch)
        threads_free(&recorder->threads[batch->epoch % 2]);
    recorder->epoch = batch->epoch;
    process_table_add_batch(&recorder->boot.processes, &batch->records);
    for (const struct record *record = NULL; (record = record_after(&batch->records, record));) {
        threads_learn(&recorder->threads[0], record);
        threads_learn(&recorder->threads[1], record);
    }
    event_watch_use_store(&recorder->events, recorder->store);
    recorder->sink.output.store = recorder->store;
    if (recorder->store) {
        store_set_time(recorder->store, batch->boot_time + kernel_clock_now(CLOCK_BOOTTIME));
        stacks_learn(recorder->stacks, batch, recorder->threads, &recorder->boot);
    }
    for (const struct record *record = NULL; (record = record_after(&batch->records, record));)
        if (record->type == RECORD_SAMPLE)
            add_sample(recorder, (const struct sample_record *)record, batch->boot_time);
        else if (record->type == RECORD_RESIDENT && recorder->store)
            add_profile(recorder, (const struct resident_record *)record, batch->boot_time);
    event_watch_add_batch(&recorder->events, &batch->records, batch->boot_time, recorder->threads, batch->epoch,
                          batch->checkpoint.is_last);
    metric_meter_add_batch(&recorder->metrics, &batch->records, recorder->threads, recorder->store);
    if (recorder->store) {
        unsampled_runs_count(&recorder->boot.unsampled, &recorder->boot.processes, recorder->store);
        make_room(recorder);
    }
    ask_for_missing_processes(recorder);
}

/* A run must not span a step of the clock, or it would count as time in which fprofd sampled. */
static void follow_clock(struct recorder *recorder, int64_t boot_time)
{
    if (llabs(boot_time - recorder->boot_time) < SECOND)
        return;
    recorder->run = 0;
    recorder->ledger = (struct cpu_ledger){0};
    recorder->committed_time += boot_time - recorder->boot_time;
    recorder->boot_time = boot_time;
}

/* Only straight after a commit, because the store also forgets what it has not written. */
static void keep_within_cap(struct recorder *recorder)
{
    if (!footprint_is_near_cap())
        return;
    store_forget_ids(recorder->store);
    malloc_trim(0);
}

/* Rolls up and expires. It works in short slices, so that a query that asks for a commit is not kept waiting. */
static void keep_up(struct recorder *recorder, int64_t now)
{
    int64_t start = clock_now(CLOCK_MONOTONIC);
    if (recorder->is_failing || (start < recorder->next_upkeep && recorder->committed_time != now))
        return;
    struct upkeep done = store_keep_up(recorder->store, &recorder->retention, now, start + UPKEEP_SLICE);
    recorder->next_upkeep = done.is_behind ? 0 : start + QUIET_COMMIT_INTERVAL;
    scoped(error) struct error *error = done.has_changed ? store_commit(recorder->store) : NULL;
    if (error && storage_is_lost(error)) {
        recover(recorder, take(&error));
        return;
    }
    if (error && !recorder->upkeep_is_failing)
        log_line("cannot roll up or expire: %s", error->message);
    recorder->upkeep_is_failing = error;
    if (done.is_cramped && !recorder->was_cramped)
        log_line("there is no room for the whole of the last hour; raise max-size, free some disk or lower the rate");
    recorder->was_cramped |= done.is_cramped;
    if (done.ids_went)
        stacks_forget_locations(recorder->stacks);
    if (done.has_changed)
        keep_within_cap(recorder);
}

/* `marks` has a result for each asker. */
static void answer(const struct recorder *recorder, const struct checkpoint *checkpoint, const enum mark_result *marks)
{
    struct daemon_report report = {!recorder->is_failing,
                                   MARK_NOT_SEEN,
                                   unrecorded_losses(recorder, checkpoint, NULL),
                                   footprint_memory(),
                                   budget_share(SHARE_ALL),
                                   footprint_cpu_time(),
                                   footprint_run_time(),
                                   .program_time = footprint_program_time()};
    if (recorder->is_failing)
        snprintf(report.write_failure, sizeof(report.write_failure), "%s", recorder->failure->message);
    scoped(vector) struct buffer readers = {0};
    if (recorder->store)
        store_name_readers_in_the_way(recorder->store, &readers);
    snprintf(report.readers, sizeof(report.readers), "%s", buffer_text(&readers));
    if (checkpoint->missing_cgroup)
        snprintf(report.missing_cgroup, sizeof(report.missing_cgroup), "%s", checkpoint->missing_cgroup);
    for (size_t i = 0; i < checkpoint->askers.count; i++) {
        report.mark = marks[i];
        control_reply(checkpoint->askers.at[i], &report);
    }
}

static void note_cpu_reading(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    struct cpu_totals totals = {checkpoint->time, checkpoint->cpu_reading,
                                recorder->committed_cpu_samples + uncommitted_cpu_samples(recorder), 0};
    struct counters all = count_all(recorder, checkpoint);
    for (int kind = 0; kind < KIND_ID_COUNT; kind++)
        for (int reason = 0; sources[kind]->is_cpu_time && reason < LOSS_COUNT; reason++)
            totals.lost += all.lost[kind][reason];
    cpu_ledger_add(&recorder->ledger, &totals, recorder->start.period);
}

static void reach_checkpoint(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    if (checkpoint->has_cpu_reading)
        note_cpu_reading(recorder, checkpoint);
    footprint_add_program_time((int64_t)(checkpoint->counters.program_time - recorder->program_time));
    recorder->program_time = checkpoint->counters.program_time;
    metric_meter_settle(&recorder->metrics, checkpoint->time);
    scoped(memory) char *renamings =
        checkpoint->askers.count && recorder->store ? renamings_path(recorder->storage->path) : NULL;
    bool has_renamed = renamings && store_waiting_renamings(recorder->store, renamings);
    scoped(memory) enum mark_result *marks = xcalloc(checkpoint->askers.count, sizeof(*marks));
    for (size_t i = 0; i < checkpoint->askers.count; i++)
        marks[i] = event_watch_take_mark(&recorder->events, checkpoint->askers.at[i], checkpoint->time);
    bool has_events = event_watch_settle(&recorder->events, checkpoint->time, checkpoint->is_last);
    bool must_commit = has_events || count_all(recorder, checkpoint).taken != recorder->committed.taken ||
                       recorder->has_new_samples || checkpoint->askers.count || checkpoint->is_last ||
                       recorder->is_failing ||
                       llabs(checkpoint->time - recorder->committed_time) >= QUIET_COMMIT_INTERVAL;
    if (must_commit)
        commit_somewhere(recorder, checkpoint);
    if (has_renamed && !recorder->is_failing) {
        unlink(renamings);
        stacks_seek_debug_files_again(recorder->stacks);
    }
    if (must_commit && recorder->store)
        keep_within_cap(recorder);
    if (checkpoint->askers.count)
        answer(recorder, checkpoint, marks);
    /* Those who ask without a pause must not keep the database from being held to its size. */
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (recorder->store && (!checkpoint->askers.count || now - recorder->last_sweep > FINE_SLOT)) {
        recorder->last_sweep = now;
        stacks_sweep(recorder->stacks);
        sample_sink_sweep(&recorder->sink);
        if (recorder->lacks_lasting_stack)
            sampler_resend(recorder->sampler);
        recorder->lacks_lasting_stack = false;
        if (!checkpoint->is_last)
            keep_up(recorder, checkpoint->time);
        footprint_trim();
    }
    recorder->needs_flush |= must_commit;
    if (recorder->needs_flush && !checkpoint->is_last && (!checkpoint->askers.count || now >= recorder->next_flush)) {
        recorder->needs_flush = false;
        recorder->next_flush = now + SHORTEST_FLUSH_INTERVAL;
        flusher_start(recorder->storage->path);
    }
}

bool recorder_run(struct recorder *recorder, struct batch_queue *in)
{
    for (;;) {
        scoped(batch) struct batch *batch = batch_queue_pop(in);
        follow_clock(recorder, batch->boot_time);
        if (batch->checkpoint.is_due)
            check_storage(recorder);
        add_batch(recorder, batch);
        batch_queue_give_room(in, batch);
        if (batch->checkpoint.is_due)
            reach_checkpoint(recorder, &batch->checkpoint);
        /* A batch has passed through all three threads, and the clock sends one even when the machine is idle. */
        sd_notify(0, "WATCHDOG=1");
        if (batch->checkpoint.is_last)
            return !recorder->is_failing;
    }
}
