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
#include "daemon/kinds/sources.h"
#include "daemon/options.h"
#include "daemon/pipeline/drain.h"
#include "daemon/pipeline/finisher.h"
#include "daemon/pipeline/recorder.h"
#include "daemon/runtimes/command_runtime.h"

#define SETTINGS_KEPT "keeping the old settings"

enum {
    MMAP_THRESHOLD = 1 << 20,
    TIMER_FREQUENCY_MAX = 10000
};

/* What outlasts a run of sampling. New settings end one run and start the next. */
struct service {
    int argc;
    char **argv;
    sigset_t signals;
    struct helper timer_source;
    struct options options, next_options;
    int64_t period;
    bool has_started, has_next, has_new_limit;
};

struct pipeline {
    struct sampler *sampler;
    struct binaries *binaries;
    struct recorder *recorder;
    struct batch_queue drained, finished;
    bool stored_last_batch;
};

static void *run_finisher(void *context)
{
    struct pipeline *pipeline = context;
    pthread_setname_np(pthread_self(), "fprofd-unwind");
    finisher_run(pipeline->sampler, pipeline->binaries, &pipeline->drained, &pipeline->finished);
    return NULL;
}

static void *run_recorder(void *context)
{
    struct pipeline *pipeline = context;
    pthread_setname_np(pthread_self(), "fprofd-store");
    pipeline->stored_last_batch = recorder_run(pipeline->recorder, &pipeline->finished);
    return NULL;
}

/* Above the kernel's limit a timer is throttled, and above ours it misses ticks: its samples would weigh too little. */
static int64_t sampling_period(long frequency)
{
    return SECOND / MIN(MIN(frequency, TIMER_FREQUENCY_MAX), kernel_setting("perf_event_max_sample_rate", frequency));
}

static bool ends_run(void *context, int signal)
{
    struct service *service = context;
    if (!signal) /* the kernel lowers its limit by itself, when another profiler's interrupts take too long */
        return service->has_new_limit = sampling_period(service->options.frequency) > service->period;
    if (signal != SIGHUP) {
        sd_notify(0, "STOPPING=1");
        return true;
    }
    options_cleanup(&service->next_options);
    service->next_options = (struct options){0};
    if (error_report(error_wrap(options_reread(service->argc, service->argv, &service->next_options), SETTINGS_KEPT)))
        return false;
    service->has_next = !options_are_same(&service->options, &service->next_options);
    if (service->has_next)
        sd_notify(0, "RELOADING=1");
    else if (!service->options.is_quiet)
        log_line("the settings have not changed");
    return service->has_next;
}

static struct error *run_pipeline(struct service *service, struct sampler *sampler, struct drain *drain,
                                  struct binaries *binaries, struct recorder *recorder)
{
    struct pipeline pipeline = {sampler, binaries, recorder, EMPTY_BATCH_QUEUE, EMPTY_BATCH_QUEUE, false};
    pthread_t finisher_thread, recorder_thread;
    if ((errno = pthread_create(&finisher_thread, NULL, run_finisher, &pipeline)) ||
        (errno = pthread_create(&recorder_thread, NULL, run_recorder, &pipeline)))
        _exit(error_report(error_errno("cannot start a thread")));
    drain_run(drain, &pipeline.drained, ends_run, service);
    pthread_join(finisher_thread, NULL);
    pthread_join(recorder_thread, NULL);
    return pipeline.stored_last_batch || service->has_next || service->has_new_limit
               ? NULL
               : error_new("the last samples could not be stored");
}

static void announce(const struct options *options, const struct sampler *sampler, int64_t period, unsigned cpus)
{
    if (!sampler_can_walk_mappings(sampler))
        log_line(NO_MAPPING_WALK);
    vector_each (path, &options->scope.cgroups)
        if (access(*path, F_OK))
            log_line("%s does not exist yet; it will be sampled once it does", *path);
    if (!options->is_quiet)
        log_line("ready: sampling %u CPUs at %ld Hz into %s", cpus, SECOND / period, options->database);
    sd_notify(0, "READY=1");
    scoped(fd) int ready = options->ready_fd;
    if (ready >= 0 && write(ready, "\n", 1) < 0)
        error_report(error_errno("cannot write to --ready-fd %d", ready));
}

static struct error *sample(struct service *service, struct storage *storage)
{
    const struct options *options = &service->options;
    int64_t period = service->period = sampling_period(options->frequency);
    if (period != SECOND / options->frequency)
        log_line("sampling at %ld Hz, the most that %s allows", SECOND / period,
                 SECOND / period < TIMER_FREQUENCY_MAX ? "kernel.perf_event_max_sample_rate" : "fprof");
    scoped(sampler) struct sampler *sampler = NULL;
    TRY(sources_load(&options->scope, period, &sampler));
    int64_t started = 0;
    TRY(sources_start(sampler, &options->scope, &service->timer_source, &started));
    struct timers *timers = NULL;
    TRY(timers_start(&service->timer_source, sampler_timer_program(sampler), period, &timers));
    struct cpu_reading first_reading = cpu_meter_read(&options->scope, sampler);
    unsigned cpus = timers_count(timers) ? timers_count(timers) : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    scoped(drain) struct drain *drain = NULL;
    TRY(drain_open(sampler, &options->scope, timers, storage->control.events, &service->signals, &drain));
    TRY(drop_spare_capabilities());
    /* A recording leaves nothing behind but its file. */
    struct retention retention = options->retention;
    scoped(disk_cache) struct disk_cache cache = {0};
    if (!options->command)
        disk_cache_init(&cache, options->database, &retention.size);
    scoped(recorder) struct recorder *recorder = NULL;
    TRY(recorder_open(sampler, storage, started, period, cpus, &first_reading, &retention, &recorder));
    scoped(binaries) struct binaries *binaries = binaries_new(sampler, &cache);
    if (options->command)
        command_runtime_read(options->command, binaries);
    if (options->scope.family == FAMILY_CHILDREN)
        timers_await_random_phase(timers);
    announce(options, sampler, period, cpus);
    service->has_started = true;
    service->options.ready_fd = -1;
    malloc_trim(0);
    return run_pipeline(service, sampler, drain, binaries, recorder);
}

static void prepare_process(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGHUP);
    sigprocmask(SIG_BLOCK, signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* Memory that one thread frees should serve the others, or go back to the system. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static struct error *check_helper(const char *name)
{
    scoped(memory) char *path = NULL;
    return program_find(name, &path);
}

static struct error *run(struct service *service)
{
    const struct options *options = &service->options;
    service->has_started = service->has_next = service->has_new_limit = false;
    if (!strcmp(options->database, DEFAULT_DATABASE))
        mkdir(dirname((char[]){DEFAULT_DATABASE}), 0750);
    budget_set(options->max_memory);
    scoped(storage) struct storage *storage = NULL;
    TRY(storage_open(options->database, &storage));
    return sample(service, storage);
}

static void swap_options(struct service *service)
{
    struct options former = service->options;
    service->options = service->next_options;
    service->next_options = former;
}

static struct error *run_with_next_options(struct service *service)
{
    swap_options(service);
    struct error *error = run(service);
    if (service->has_started)
        return error;
    error_report(error_wrap(error, SETTINGS_KEPT));
    swap_options(service);
    return run(service);
}

static struct error *serve(struct service *service)
{
    prepare_process(&service->signals);
    TRY(check_requirements());
    TRY(sources_check_scope(&service->options.scope));
    TRY(check_helper(WORKER.program));
    TRY(check_helper(OPENER.program));
    TRY(run(service));
    while (service->has_next || service->has_new_limit)
        TRY(service->has_next ? run_with_next_options(service) : run(service));
    return NULL;
}

static void service_cleanup(struct service *service)
{
    helper_stop(&service->timer_source);
    options_cleanup(&service->options);
    options_cleanup(&service->next_options);
}

int main(int argc, char **argv)
{
    scoped(service) struct service service = {argc, argv, .timer_source = TIMER_SOURCE};
    int status = options_read(argc, argv, &service.options);
    if (status != OPTIONS_OK)
        return status;
    if (service.options.only_checks_config)
        return error_report(sources_check_scope(&service.options.scope));
    return service.options.only_checks ? check_machine(&service.options.scope) : error_report(serve(&service));
}
