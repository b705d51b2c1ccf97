#include "daemon/capture/event_pace.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/random.h"
#include "daemon/capture/sampler_private.h"

enum {
    FIRST_PERIOD = 61,
    SHORTEST_PERIOD = 5, /* which bounds the cost of a burst until the next review */
    LONGEST_PERIOD = 1024,
};

static uint64_t next_prime(uint64_t number)
{
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return next_prime(number + 1);
    return number;
}

/*
 * It is prime and varies, so that it keeps step with no loop. One that reads each new page before it writes there takes
 * two faults a page, and an even period could see only the reads.
 */
static void set_period(const struct paced_event *event)
{
    uint64_t spread = (uint64_t)event->period / 4 + 1;
    uint64_t period = next_prime((uint64_t)event->period - spread / 2 + random_word() % spread);
    ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period);
}

bool probes_attach_to_paced_event(struct probes *probes, const char *program, int event, int64_t rate)
{
    vector_push(&probes->paced, {event, rate, FIRST_PERIOD, .counted_at = clock_now(CLOCK_MONOTONIC)});
    set_period(vector_last(&probes->paced));
    return probes_attach_to_event(probes, program, event);
}

/* The period falls slowly, as bursts come back. */
static void review(struct paced_event *event, int64_t now)
{
    int64_t count;
    if (now - event->counted_at < SECOND || read(event->fd, &count, sizeof(count)) != sizeof(count))
        return;
    int64_t allowed = MAX(event->rate * ((now - event->counted_at) / MILLISECOND) / 1000, 1);
    int64_t period = MIN(MAX((count - event->count) / allowed, event->period * 3 / 4), LONGEST_PERIOD);
    event->count = count;
    event->counted_at = now;
    if (period <= SHORTEST_PERIOD && event->period == SHORTEST_PERIOD)
        return;
    event->period = MAX(period, SHORTEST_PERIOD);
    set_period(event);
}

void sampler_pace_events(struct sampler *sampler)
{
    vector_each (event, &sampler->probes.paced)
        review(event, clock_now(CLOCK_MONOTONIC));
}
