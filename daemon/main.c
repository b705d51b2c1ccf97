/* fprofd: puts the parts together, and runs them until it is told to stop. */
#include <libgen.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/budget.h"
#include "common/programs.h"
#include "daemon/capture/requirements.h"
#include "daemon/check.h"
#include "daemon/options.h"
#include "daemon/pipeline/drain.h"
#include "daemon/pipeline/finisher.h"
#include "daemon/pipeline/recorder.h"

enum {
    MMAP_THRESHOLD = 1 << 20,
    TIMER_FREQUENCY_MAX = 10000
};

struct pipeline {
    struct sampler *sampler;
    struct recorder *recorder;
    struct batch_queue drained, finished;
    bool stored_last_batch;
};

static void *run_finisher(void *context)
{
    struct pipeline *pipeline = context;
    pthread_setname_np(pthread_self(), "fprofd-unwind");
    finisher_run(pipeline->sampler, &pipeline->drained, &pipeline->finished);
    return NULL;
}

static void *run_recorder(void *context)
{
    struct pipeline *pipeline = context;
    pthread_setname_np(pthread_self(), "fprofd-store");
    pipeline->stored_last_batch = recorder_run(pipeline->recorder, &pipeline->finished);
    return NULL;
}

static struct error *run_pipeline(struct sampler *sampler, struct drain *drain, struct recorder *recorder)
{
    struct pipeline pipeline = {sampler, recorder, EMPTY_BATCH_QUEUE, EMPTY_BATCH_QUEUE, false};
    pthread_t finisher_thread, recorder_thread;
    if ((errno = pthread_create(&finisher_thread, NULL, run_finisher, &pipeline)) ||
        (errno = pthread_create(&recorder_thread, NULL, run_recorder, &pipeline)))
        _exit(error_report(error_errno("cannot start a thread")));
    drain_run(drain, &pipeline.drained);
    sd_notify(0, "STOPPING=1");
    pthread_join(finisher_thread, NULL);
    pthread_join(recorder_thread, NULL);
    return pipeline.stored_last_batch ? NULL : error_new("the last samples could not be stored");
}

/* Above the kernel's limit a timer is throttled, and above ours it misses ticks: its samples would weigh too little. */
static int64_t sampling_period(long frequency)
{
    long most = MIN(kernel_setting("perf_event_max_sample_rate", frequency), TIMER_FREQUENCY_MAX);
    if (frequency > most)
        log_line("sampling at %ld Hz, the most that %s allows", most,
                 most < TIMER_FREQUENCY_MAX ? "kernel.perf_event_max_sample_rate" : "fprof");
    return SECOND / MIN(frequency, most);
}

static void announce(const struct options *options, const struct sampler *sampler, int64_t period, unsigned cpus)
{
    if (!sampler_can_walk_mappings(sampler))
        log_line(NO_MAPPING_WALK);
    if (!options->is_quiet)
        log_line("ready: sampling %u CPUs at %ld Hz into %s", cpus, SECOND / period, options->database);
    sd_notify(0, "READY=1");
    scoped(fd) int ready = options->ready_fd;
    if (ready >= 0 && write(ready, "\n", 1) < 0)
        error_report(error_errno("cannot write to --ready-fd %d", ready));
}

static struct error *sample(const struct options *options, struct storage *storage, const sigset_t *stop_signals)
{
    int64_t period = sampling_period(options->frequency);
    scoped(sampler) struct sampler *sampler = NULL;
    TRY(sampler_open(&options->scope, period, &sampler));
    int64_t started = clock_now(CLOCK_REALTIME);
    struct timers *timers = NULL;
    TRY(timers_start(sampler_timer_program(sampler), period, &timers));
    unsigned cpus = timers_count(timers);
    scoped(drain) struct drain *drain = NULL;
    TRY(drain_open(sampler, timers, storage->control.events, stop_signals, &drain));
    scoped(recorder) struct recorder *recorder = NULL;
    TRY(recorder_open(sampler, storage, started, period, cpus, &options->retention, &recorder));
    announce(options, sampler, period, cpus);
    malloc_trim(0);
    return run_pipeline(sampler, drain, recorder);
}

static void prepare_process(sigset_t *stop_signals)
{
    sigemptyset(stop_signals);
    sigaddset(stop_signals, SIGTERM);
    sigaddset(stop_signals, SIGINT);
    sigaddset(stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* Memory that one thread frees should serve the others, or go back to the system. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static struct error *check_helper(const char *name)
{
    scoped(memory) char *path = NULL;
    return program_find(name, &path);
}

static struct error *run(const struct options *options)
{
    sigset_t stop_signals;
    prepare_process(&stop_signals);
    TRY(check_requirements());
    TRY(sampler_check_scope(&options->scope));
    TRY(check_helper(WORKER.program));
    TRY(check_helper(OPENER.program));
    if (!strcmp(options->database, DEFAULT_DATABASE))
        mkdir(dirname((char[]){DEFAULT_DATABASE}), 0750);
    budget_set(options->max_memory);
    scoped(storage) struct storage *storage = NULL;
    TRY(storage_open(options->database, &storage));
    return sample(options, storage, &stop_signals);
}

int main(int argc, char **argv)
{
    scoped(options) struct options options = {0};
    int status = options_read(argc, argv, &options);
    if (status != OPTIONS_OK)
        return status;
    return options.only_checks ? check_machine(&options.scope) : error_report(run(&options));
}
