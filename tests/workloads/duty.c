/*
 * duty PERCENT SECONDS [PERIOD]: is busy for that share of so many seconds, then prints its CPU time.
 * With a PERIOD, in seconds, its bursts begin on the clock; without, they are of uneven length.
 */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

SPINNER(burst)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void sleep_until(double time)
{
    struct timespec end = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    double share = strtod(argv[1], NULL) / 100, next = now(), end = next + strtod(argv[2], NULL);
    while (now() < end) {
        double period = argc > 3 ? strtod(argv[3], NULL) : 0.01 + 0.02 * drand48();
        burst(share * period);
        sleep_until(next += period);
    }
    printf("%f\n", cpu_seconds());
    return 0;
}
