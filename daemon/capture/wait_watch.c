#include "daemon/capture/wait_watch.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "bpf/core/abi_waits.h"
#include "common/random.h"
#include "daemon/capture/cpu_meter.h"
#include "daemon/capture/kernel_clock.h"
#include "daemon/capture/sampler_private.h"
#include "daemon/helpers/calls/timer_source.h"

#define KPROBE_TYPE "/sys/bus/event_source/devices/kprobe/type"

#define ROUND (5 * SECOND)
/* The hooks stay for this long after a window, so that most of its waits end and need no snapshot. */
#define GRACE (10 * MILLISECOND)
#define FIRST_EARLY_VISIT (100 * MILLISECOND)

/* The hooks may see one switch for each so much CPU time that the machine uses, and a few more in any case. */
#define CPU_TIME_PER_SWITCH (400 * MICROSECOND)
#define TIME_PER_FREE_SWITCH (2 * MILLISECOND)

enum {
    STRETCH_MAX = 200,
    STRETCH_AFTER_BURST = 8,
    SWITCHES_PER_ROUND = 3 * ROUND / CPU_TIME_PER_SWITCH, /* on one CPU */
    TICKS_PER_WAIT_SAMPLE = 10, /* The budget of samples is this part of what the timers would take on busy CPUs. */
    FEWEST_CPUS = 4,
    TICKS_PER_STREAM_SAMPLE = 30, /* and one stream's is at most this part of what one timer would take */
    HOOKS = 3,
};

enum watch_state {
    UNBUDGETED,
    ALWAYS_OPEN,
    IN_WINDOW,
    RESTING,
};

struct wait_watch {
    struct programs *bpf;
    struct helper *event_source;
    long kprobe_type; /* 0 where a tracepoint reports the end of a wait */
    int clock, kprobe;
    struct bpf_link *end_hook, *hooks[HOOKS];
    enum watch_state state;
    struct machine_load load; /* at the last review */
    int64_t counted_until;    /* by the windows so far, once they are stretched */
    int64_t stretch;          /* of the next window */
    u32 largest_share;
    bool was_cut_short, has_complained;
};

static struct wait_window *window_of(const struct wait_watch *watch)
{
    return &watch->bpf->bss->wait_window;
}

void wait_watch_prepare(struct probes *probes, int64_t timer_period, bool has_budget)
{
    int64_t cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), FEWEST_CPUS);
    probes_set(probes, "wait_samples_budget",
               has_budget ? (u32)MAX(cpus * ROUND / timer_period / TICKS_PER_WAIT_SAMPLE, 1) : 0);
    probes_set(probes, "switches_per_round", has_budget ? SWITCHES_PER_ROUND : 0);
    probes_load(probes, kernel_has_tracepoint("sched_exit_tp") ? "on_schedule_return" : "on_switch_finished");
    probes_load(probes, "on_new_task");
    probes_load(probes, "on_waking");
    probes_load(probes, "on_switch");
}

static void *close_in_background(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

static void detach(struct wait_watch *watch)
{
    for (size_t i = HOOKS; i--;)
        bpf_link__destroy(take(&watch->hooks[i]));
    bpf_link__destroy(take(&watch->end_hook));
    /* The kernel takes a good part of a second to remove a kprobe. */
    pthread_t thread;
    if (watch->kprobe >= 0 && !pthread_create(&thread, NULL, close_in_background, (void *)(intptr_t)watch->kprobe)) {
        pthread_detach(thread);
        watch->kprobe = -1;
    }
    fd_cleanup(&watch->kprobe);
}

static struct error *attach_tracepoint(const struct bpf_program *program, struct bpf_link **out)
{
    *out = bpf_program__attach(program);
    return *out ? NULL : error_errno("cannot attach to %s", bpf_program__section_name(program));
}

/* The end of a wait comes before its start, since a wait whose end is missed would last for ever. */
static struct error *attach(struct wait_watch *watch)
{
    if (watch->kprobe_type) {
        TRY(timer_source_probe_switches(watch->event_source, watch->kprobe_type, &watch->kprobe));
        if (!run_on_event(watch->bpf->progs.on_switch_finished, watch->kprobe))
            return error_errno("cannot follow the scheduler");
    } else {
        TRY(attach_tracepoint(watch->bpf->progs.on_schedule_return, &watch->end_hook));
    }
    const struct bpf_program *programs[HOOKS] = {watch->bpf->progs.on_new_task, watch->bpf->progs.on_waking,
                                                 watch->bpf->progs.on_switch};
    for (size_t i = 0; i < HOOKS; i++)
        TRY(attach_tracepoint(programs[i], &watch->hooks[i]));
    return NULL;
}

static void sleep_for(struct wait_watch *watch, enum watch_state state, int64_t length)
{
    watch->state = state;
    timerfd_settime(watch->clock, 0, &(struct itimerspec){.it_value = timespec_from_ns(length)}, NULL);
}

/* The hooks count nothing while `end` is 0, so that is set last. */
static void open_window(struct wait_watch *watch, struct wait_window next)
{
    struct wait_window *window = window_of(watch);
    __atomic_store_n(&window->end, 0, __ATOMIC_SEQ_CST);
    window->start = next.start;
    window->origin = next.origin;
    window->stretch = next.stretch;
    __atomic_store_n(&window->end, next.end, __ATOMIC_SEQ_CST);
}

static void open_for_good(struct wait_watch *watch)
{
    u64 now = (u64)kernel_clock_now(CLOCK_BOOTTIME);
    open_window(watch, (struct wait_window){now, WINDOW_STAYS_OPEN, now, .stretch = 1});
    if (watch->bpf->rodata->wait_samples_budget)
        sleep_for(watch, ALWAYS_OPEN, ROUND);
    else
        sleep_for(watch, UNBUDGETED, FIRST_EARLY_VISIT);
}

static struct error *find_kprobe_type(long *out)
{
    scoped(file) FILE *file = fopen(KPROBE_TYPE, "re");
    char type[16];
    if (!file || !fgets(type, sizeof(type), file))
        return error_new("waits can be sampled only with CONFIG_KPROBES, or Linux 6.16 or later; leave out offcpu");
    *out = strtol(type, NULL, 10);
    return NULL;
}

DEFINE_CLEANUP(wait_watch, struct wait_watch *, wait_watch_free)

struct error *wait_watch_start(struct probes *probes, struct helper *event_source)
{
    scoped(wait_watch) struct wait_watch *watch = xcalloc(1, sizeof(*watch));
    *watch = (struct wait_watch){probes->bpf, event_source, .kprobe = -1, .load = machine_load_read(),
                                 .clock = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)};
    if (watch->clock < 0)
        return error_errno("cannot make a timer");
    if (probes_is_loaded(probes, "on_switch_finished"))
        TRY(find_kprobe_type(&watch->kprobe_type));
    int64_t timer_period = probes->bpf->rodata->wait_period;
    watch->largest_share = (u32)MAX(WHOLE_SHARE * ROUND / timer_period / TICKS_PER_STREAM_SAMPLE, WHOLE_SHARE);
    *window_of(watch) = (struct wait_window){.round = 2, .share = watch->largest_share};
    TRY(attach(watch));
    open_for_good(watch);
    window_of(watch)->first_start = window_of(watch)->start;
    probes->waits = take(&watch);
    return NULL;
}

void wait_watch_free(struct wait_watch *watch)
{
    fd_cleanup(&watch->kprobe);
    detach(watch);
    fd_cleanup(&watch->clock);
    free(watch);
}

struct wait_watch *sampler_wait_watch(const struct sampler *sampler)
{
    return sampler->probes.waits;
}

int wait_watch_clock(const struct wait_watch *watch)
{
    return watch ? watch->clock : -1;
}

bool wait_watch_is_resting(const struct wait_watch *watch)
{
    return watch && watch->state == RESTING;
}

/* Sets the next stretch from the machine's rate of switches. */
static void review_load(struct wait_watch *watch)
{
    struct machine_load now = machine_load_read();
    int64_t allowed = MAX(now.used - watch->load.used, 0) / CPU_TIME_PER_SWITCH +
                      (now.time - watch->load.time) / TIME_PER_FREE_SWITCH + 1;
    int64_t switches = now.switches - watch->load.switches;
    /* Windows miss rare waits, so they are not worth it for less than half of the cost. */
    int64_t stretch = switches < 2 * allowed ? 1 : howmany(switches, allowed);
    /* A burst that has only just begun is lost in the average. */
    if (watch->was_cut_short)
        stretch = MAX(stretch, STRETCH_AFTER_BURST * (int64_t)window_of(watch)->stretch);
    watch->stretch = MIN(MAX(stretch, 1), STRETCH_MAX);
    watch->was_cut_short = false;
    watch->load = now;
}

/* The share rises slowly, as a quiet round says little about the next. */
static void start_round(struct wait_watch *watch)
{
    struct wait_window *window = window_of(watch);
    u64 taken = __atomic_exchange_n(&watch->bpf->bss->wait_samples_taken, 0, __ATOMIC_RELAXED);
    u64 fitting = (u64)window->share * watch->bpf->rodata->wait_samples_budget / MAX(taken, 1);
    window->share = (u32)MAX(MIN(MIN(fitting, 2UL * window->share), watch->largest_share), 1);
    window->round++;
}

static void close_window_now(struct wait_watch *watch)
{
    struct wait_window *window = window_of(watch);
    window->end = MIN(window->end, (u64)kernel_clock_now(CLOCK_BOOTTIME));
    sleep_for(watch, IN_WINDOW, GRACE);
}

void wait_watch_cut_short(struct wait_watch *watch)
{
    if (!watch || watch->state == RESTING || watch->was_cut_short)
        return;
    watch->was_cut_short = true;
    close_window_now(watch);
}

/* The pause is random, so that windows keep no step with periodic work. */
static void rest(struct wait_watch *watch)
{
    detach(watch);
    watch->stretch = MAX(watch->stretch, 2);
    int64_t mean = ROUND - ROUND / watch->stretch;
    sleep_for(watch, RESTING, mean / 2 + mean / 1024 * (int64_t)(random_word() % 1024));
}

static void end_window(struct wait_watch *watch)
{
    struct wait_window *window = window_of(watch);
    watch->counted_until = (int64_t)(window->origin + (window->end - window->start) * window->stretch);
    window->end = 0;
    /* A window that was to stay open has only just been reviewed. */
    if (watch->was_cut_short || window->stretch > 1)
        review_load(watch);
    start_round(watch);
    if (watch->stretch == 1)
        open_for_good(watch);
    else
        rest(watch);
}

/* Once stretched, it starts where the last one ended, and ends when it really does. */
static void begin_window(struct wait_watch *watch)
{
    int64_t now = kernel_clock_now(CLOCK_BOOTTIME);
    /* A longer pause means that the machine was suspended, or fprofd stopped. */
    int64_t origin = MAX(watch->counted_until, now - 3 * ROUND), length = (now - origin) / (watch->stretch - 1);
    open_window(watch,
                (struct wait_window){(u64)now, (u64)(now + length), (u64)origin, .stretch = (u64)watch->stretch});
    sleep_for(watch, IN_WINDOW, length + GRACE);
}

static bool resume(struct wait_watch *watch)
{
    scoped(error) struct error *error = attach(watch);
    if (error && !watch->has_complained)
        log_line("no waits are sampled for now: %s", error->message);
    watch->has_complained = error;
    return !error;
}

void wait_watch_step(struct wait_watch *watch, void (*visit)(void *context), void *context)
{
    if (read(watch->clock, &(uint64_t){0}, sizeof(uint64_t)) < 0)
        return;
    switch (watch->state) {
    case UNBUDGETED: {
        /* These visits load a brief command's tables. Else all its threads would be late samples as it exits. */
        visit(context);
        int64_t age = kernel_clock_now(CLOCK_BOOTTIME) - (int64_t)window_of(watch)->start;
        sleep_for(watch, UNBUDGETED, age < ROUND / 2 ? 2 * age : 0);
        break;
    }
    case ALWAYS_OPEN:
        review_load(watch);
        if (watch->stretch > 1) {
            close_window_now(watch);
        } else {
            start_round(watch);
            sleep_for(watch, ALWAYS_OPEN, ROUND);
        }
        break;
    case IN_WINDOW:
        visit(context);
        end_window(watch);
        break;
    case RESTING:
        if (resume(watch)) {
            visit(context); /* It only notes which threads are waiting already. */
            begin_window(watch);
        } else {
            rest(watch);
        }
        break;
    }
}
