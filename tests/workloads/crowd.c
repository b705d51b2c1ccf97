/* crowd COUNT: so many processes, which take turns at one CPU's worth of work for ever. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

SPINNER(take_turn)

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1, number = 0;
    for (long child = 1; child < count && !number; child++)
        number = fork() ? 0 : child;
    srand48(number);
    for (;;) {
        double pause = drand48() * 0.002 * (double)count;
        nanosleep(&(struct timespec){(time_t)pause, (long)(pause * 1e9) % 1000000000}, NULL);
        take_turn(0.001);
    }
}
