#include "daemon/pipeline/recorder.h"

#include <malloc.h>
#include <sys/param.h>

#include "daemon/capture/records.h"
#include "daemon/pipeline/open_blocks.h"
#include "daemon/process/source_frames.h"
#include "daemon/process/threads.h"
#include "schema/control.h"

/* With nothing to store, the disk is left alone for this long. */
#define QUIET_COMMIT_INTERVAL MINUTE
#define UPKEEP_SLICE (400 * MILLISECOND)

#define AS_TEXT(name, text) text,
static const char *const loss_texts[] = {LOSSES(AS_TEXT)};

struct recorder {
    struct store_writer *store;
    struct this_boot boot;
    uint32_t run;
    struct stacks *stacks;
    struct threads_of_epoch threads[2];
    u32 epoch;
    struct open_blocks blocks;
    uint64_t uncommitted_samples;
    uint64_t lost_here[LOSS_COUNT];
    struct counters committed; /* the kernel's counts and ours, as far as they are stored */
    int64_t committed_time;
    bool is_failing;
    struct retention retention;
    struct run_start run_start;
    int64_t boot_time, next_upkeep;
    bool upkeep_is_failing;
};

struct error *recorder_open(struct sampler *sampler, struct store_writer *store, int64_t started, int64_t period,
                            unsigned cpus, const struct retention *retention, struct recorder **out)
{
    scoped(recorder) struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    recorder->store = store;
    recorder->stacks = stacks_new(sampler, store);
    recorder->committed_time = started;
    TRY(this_boot_read(&recorder->boot));
    recorder->retention = *retention;
    recorder->boot_time = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    recorder->run_start = (struct run_start){recorder->boot.host, recorder->boot.id, started, period, cpus};
    recorder->run = store_add_run(store, &recorder->run_start);
    TRY(store_commit(store));
    *out = take(&recorder);
    return NULL;
}

void recorder_close(struct recorder *recorder)
{
    stacks_free(recorder->stacks);
    threads_free(&recorder->threads[0]);
    threads_free(&recorder->threads[1]);
    open_blocks_free(&recorder->blocks);
    this_boot_cleanup(&recorder->boot);
    free(recorder);
}

static void add_sample(struct recorder *recorder, const struct sample_record *record, int64_t boot_time)
{
    const uint32_t *locations = NULL;
    struct known_stack *stack = stacks_find(recorder->stacks, record, &locations);
    if (!stack) {
        recorder->lost_here[LOST_STACK_MISSING]++;
        return;
    }
    struct known_thread thread =
        threads_find(&recorder->threads[record->epoch % 2], recorder->store, &recorder->boot, &record->task);
    struct sample sample = {MAX(boot_time + (int64_t)record->time, 0), (int64_t)record->weight, thread.id, 0, 1};
    open_blocks_add(&recorder->blocks, thread.program, sample, stack, locations);
    recorder->uncommitted_samples++;
}

static void add_batch(struct recorder *recorder, const struct batch *batch)
{
    if (recorder->epoch != batch->epoch)
        threads_free(&recorder->threads[batch->epoch % 2]);
    recorder->epoch = batch->epoch;
    store_set_time(recorder->store, batch->boot_time + clock_now(CLOCK_BOOTTIME));
    stacks_learn(recorder->stacks, batch);
    for (const struct record *record = NULL; (record = record_after(&batch->records, record));) {
        if (record->type == RECORD_SAMPLE) {
            add_sample(recorder, (const struct sample_record *)record, batch->boot_time);
            continue;
        }
        threads_add_cgroup(&recorder->threads[0], (const struct cgroup_record *)record);
        threads_add_cgroup(&recorder->threads[1], (const struct cgroup_record *)record);
    }
    if (open_blocks_are_large(&recorder->blocks))
        open_blocks_write(&recorder->blocks, recorder->store, batch->boot_time + clock_now(CLOCK_BOOTTIME));
}

/* The ids that the store gave out since its last commit are void, and so is all that holds them. */
static void recover(struct recorder *recorder, struct error *error)
{
    recorder->lost_here[LOST_NOT_WRITTEN] += recorder->uncommitted_samples;
    open_blocks_free(&recorder->blocks);
    stacks_forget(recorder->stacks);
    threads_forget_ids(&recorder->threads[0]);
    threads_forget_ids(&recorder->threads[1]);
    if (!recorder->is_failing)
        log_line("dropping samples until the database can be written: %s", error->message);
    error_free(error);
}

static void commit(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    struct counters total = checkpoint->counters;
    struct window since_last = {MIN(recorder->committed_time, checkpoint->time), checkpoint->time + 1};
    for (int reason = 0; reason < LOSS_COUNT; reason++) {
        total.lost[reason] += recorder->lost_here[reason];
        if (total.lost[reason] > recorder->committed.lost[reason])
            store_add_loss(recorder->store, since_last, loss_texts[reason],
                           total.lost[reason] - recorder->committed.lost[reason]);
    }
    open_blocks_write(&recorder->blocks, recorder->store, checkpoint->time);
    store_extend_run(recorder->store, recorder->run, checkpoint->time, total.taken - recorder->committed.taken);
    struct error *error = store_commit(recorder->store);
    bool failed = error;
    if (failed) {
        recover(recorder, error);
    } else {
        if (recorder->is_failing)
            log_line("the database can be written again");
        recorder->committed = total;
        recorder->committed_time = checkpoint->time;
    }
    recorder->is_failing = failed;
    recorder->uncommitted_samples = 0;
}

/* A run must not span a step of the clock, or it would count as time in which fprofd sampled. */
static void follow_clock(struct recorder *recorder, int64_t boot_time)
{
    if (llabs(boot_time - recorder->boot_time) < SECOND)
        return;
    recorder->run_start.time = recorder->committed_time + boot_time - recorder->boot_time;
    uint32_t run = store_add_run(recorder->store, &recorder->run_start);
    scoped(error) struct error *error = store_commit(recorder->store);
    if (error)
        return;
    recorder->run = run;
    recorder->committed_time = recorder->run_start.time;
    recorder->boot_time = boot_time;
}

/* In slices, so that a reader's request to commit is not kept waiting. */
static void keep_up(struct recorder *recorder, int64_t now)
{
    int64_t start = clock_now(CLOCK_MONOTONIC);
    if (recorder->is_failing || (start < recorder->next_upkeep && recorder->committed_time != now))
        return;
    lifetimes_check(&recorder->boot.lifetimes, recorder->store);
    struct upkeep done = store_keep_up(recorder->store, &recorder->retention, now, start + UPKEEP_SLICE);
    recorder->next_upkeep = done.is_behind ? 0 : start + QUIET_COMMIT_INTERVAL;
    scoped(error) struct error *error = done.has_changed ? store_commit(recorder->store) : NULL;
    if (error && !recorder->upkeep_is_failing)
        log_line("cannot roll up or expire: %s", error->message);
    recorder->upkeep_is_failing = error;
    if (done.ids_went)
        stacks_forget_kernel(recorder->stacks);
}

static void reach_checkpoint(struct recorder *recorder, const struct checkpoint *checkpoint)
{
    scoped(memory) char *renamings =
        checkpoint->askers.count ? renamings_path(store_writer_path(recorder->store)) : NULL;
    bool has_renamed = renamings && store_waiting_renamings(recorder->store, renamings);
    if (recorder->uncommitted_samples || checkpoint->counters.taken != recorder->committed.taken ||
        checkpoint->askers.count || checkpoint->is_last ||
        llabs(checkpoint->time - recorder->committed_time) >= QUIET_COMMIT_INTERVAL)
        commit(recorder, checkpoint);
    if (has_renamed && !recorder->is_failing) {
        unlink(renamings);
        stacks_seek_debug_files_again(recorder->stacks);
    }
    vector_each (asker, &checkpoint->askers)
        control_reply(*asker, !recorder->is_failing);
    if (!checkpoint->askers.count) {
        if (!checkpoint->is_last)
            keep_up(recorder, checkpoint->time);
        stacks_sweep(recorder->stacks);
        malloc_trim(0);
    }
}

bool recorder_run(struct recorder *recorder, struct batch_queue *in)
{
    for (;;) {
        scoped(batch) struct batch *batch = batch_queue_pop(in);
        follow_clock(recorder, batch->boot_time);
        add_batch(recorder, batch);
        if (batch->checkpoint.is_due)
            reach_checkpoint(recorder, &batch->checkpoint);
        if (batch->checkpoint.is_last)
            return !recorder->is_failing;
    }
}
