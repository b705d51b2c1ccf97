#include "daemon/capture/timers.h"

#include <bpf/libbpf.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/text.h"

#define CPU_ONLINE_EVENT "online@/devices/system/cpu/cpu"
/* At high rates, the wake-ups would otherwise be a large part of fprofd's cost. */
#define SHORTEST_MEAN_DRAW_GAP (500 * MILLISECOND)

enum {
    /*
     * With fewer, fprofd would wake more often. With more, an unlucky interval could keep step with some job for
     * longer.
     */
    PERIODS_BETWEEN_DRAWS = 256,
    /*
     * An interval differs from the period by at least 1/32 of it, because round rates such as 100 Hz are common for
     * jobs too.
     */
    LEAST_DEVIATION = 32,
    MOST_DEVIATION = 8,
};

struct timers {
    struct helper *source;
    int program, hotplug, draw_clock;
    int64_t period;
    unsigned short random[3];
    VECTOR(int) events; /* by CPU; -1 while it is offline */
};

static int64_t draw_between(struct timers *timers, int64_t least, int64_t most)
{
    return least + (int64_t)(erand48(timers->random) * (double)(most - least));
}

static int64_t draw_interval(struct timers *timers)
{
    int64_t deviation = draw_between(timers, timers->period / LEAST_DEVIATION, timers->period / MOST_DEVIATION);
    return timers->period + (draw_between(timers, 0, 2) ? deviation : -deviation);
}

/* The draws come at random times too. Each restarts the timers, so regular draws could keep step with a job. */
static void set_draw_clock(struct timers *timers)
{
    int64_t mean = MAX(PERIODS_BETWEEN_DRAWS * timers->period, SHORTEST_MEAN_DRAW_GAP);
    struct itimerspec once = {.it_value = timespec_from_ns(draw_between(timers, mean / 2, mean * 3 / 2))};
    timerfd_settime(timers->draw_clock, 0, &once, NULL);
}

void timers_restart(struct timers *timers, size_t cpu)
{
    if (cpu < timers->events.count && timers->events.at[cpu] >= 0)
        ioctl(timers->events.at[cpu], PERF_EVENT_IOC_PERIOD, &(int64_t){draw_interval(timers)});
}

int timers_draw_clock(const struct timers *timers)
{
    return timers->draw_clock;
}

void timers_draw(struct timers *timers)
{
    for (size_t cpu = 0; cpu < timers->events.count; cpu++)
        timers_restart(timers, cpu);
    set_draw_clock(timers);
}

void timers_await_random_phase(struct timers *timers)
{
    struct timespec pause = timespec_from_ns(timers->events.count ? draw_between(timers, 0, timers->period) : 0);
    nanosleep(&pause, NULL);
}

static struct error *renew_event(struct timers *timers, size_t cpu)
{
    scoped(fd) int event = -1;
    TRY(timer_source_open(timers->source, cpu, draw_interval(timers), &event));
    fd_cleanup(&timers->events.at[cpu]);
    if (event >= 0 && (ioctl(event, PERF_EVENT_IOC_SET_BPF, timers->program) || ioctl(event, PERF_EVENT_IOC_ENABLE, 0)))
        return error_errno("cannot start the timer of CPU %zu", cpu);
    timers->events.at[cpu] = take_fd(&event);
    return NULL;
}

struct error *timers_renew(struct timers *timers)
{
    for (size_t cpu = 0; cpu < timers->events.count; cpu++)
        TRY(renew_event(timers, cpu));
    return NULL;
}

struct error *timers_start(struct helper *source, int program, int64_t period, struct timers **out)
{
    scoped(timers) struct timers *timers = xcalloc(1, sizeof(*timers));
    *timers = (struct timers){.source = source, .program = program, .period = period};
    timers->draw_clock = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timers->hotplug = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    struct sockaddr_nl from_kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
    if (timers->hotplug < 0 || bind(timers->hotplug, (struct sockaddr *)&from_kernel, sizeof(from_kernel)))
        return error_errno("cannot listen for CPUs that come online");
    if (timers->draw_clock < 0 || getrandom(timers->random, sizeof(timers->random), GRND_INSECURE) < 0)
        return error_errno("cannot prepare the timers");
    if (program >= 0)
        set_draw_clock(timers);
    for (int cpu = 0; program >= 0 && cpu < libbpf_num_possible_cpus(); cpu++)
        vector_push(&timers->events, -1);
    TRY(timers_renew(timers));
    *out = take(&timers);
    return NULL;
}

void timers_stop(struct timers *timers)
{
    vector_each (event, &timers->events)
        fd_cleanup(event);
    vector_free(&timers->events);
    fd_cleanup(&timers->hotplug);
    fd_cleanup(&timers->draw_clock);
    free(timers);
}

int timers_hotplug(const struct timers *timers)
{
    return timers->hotplug;
}

void timers_follow_hotplug(struct timers *timers)
{
    for (;;) {
        char event[128] = "";
        if (recv(timers->hotplug, event, sizeof(event) - 1, 0) < 0) {
            if (errno != ENOBUFS)
                return;
            error_report(timers_renew(timers)); /* some events were dropped */
        } else if (text_starts_with(event, CPU_ONLINE_EVENT)) {
            size_t cpu = strtoul(event + strlen(CPU_ONLINE_EVENT), NULL, 10);
            if (cpu < timers->events.count)
                error_report(renew_event(timers, cpu));
        }
    }
}

int64_t timers_longest_gap(const struct timers *timers)
{
    return timers->events.count ? 2 * (timers->period + timers->period / MOST_DEVIATION) : 0;
}

unsigned timers_count(const struct timers *timers)
{
    unsigned count = 0;
    vector_each (event, &timers->events)
        count += *event >= 0;
    return count;
}
