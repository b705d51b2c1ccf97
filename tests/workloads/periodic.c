/*
 * periodic PERIOD PHASE DUTY SECONDS: is busy for that part of each period, from that part of it on, by the clock.
 * Prints its CPU time and the number of its bursts.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "spin.h"

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    int64_t period = (int64_t)(strtod(argv[1], NULL) * 1e9), end = now() + (int64_t)(strtod(argv[4], NULL) * 1e9);
    int64_t phase = (int64_t)(strtod(argv[2], NULL) * (double)period);
    int64_t length = (int64_t)(strtod(argv[3], NULL) * (double)period), bursts = 0;
    prctl(PR_SET_TIMERSLACK, 1);
    for (int64_t start = (now() - phase) / period * period + period + phase; start < end; start += period, bursts++) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){start / 1000000000, start % 1000000000},
                        NULL);
        for (int64_t stop = now() + length; now() < stop && now() < end;)
            ;
    }
    printf("%f %ld\n", cpu_seconds(), bursts);
    return 0;
}
