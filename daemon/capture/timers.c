#include "daemon/capture/timers.h"

#include <bpf/libbpf.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/text.h"

#define CPU_ONLINE_EVENT "online@/devices/system/cpu/cpu"

struct timers {
    struct helper *source;
    int program, hotplug;
    int64_t period;
    VECTOR(int) events; /* by CPU; -1 while it is offline */
};

static struct error *renew_event(struct timers *timers, size_t cpu)
{
    scoped(fd) int event = -1;
    TRY(timer_source_open(timers->source, cpu, timers->period, &event));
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
    timers->hotplug = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    struct sockaddr_nl from_kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
    if (timers->hotplug < 0 || bind(timers->hotplug, (struct sockaddr *)&from_kernel, sizeof(from_kernel)))
        return error_errno("cannot listen for CPUs that come online");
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

unsigned timers_count(const struct timers *timers)
{
    unsigned count = 0;
    vector_each (event, &timers->events)
        count += *event >= 0;
    return count;
}
