/* The program of the manual's examples. It ends soon if built with ONCE or given an argument, and else never. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#ifndef ONCE
#define ONCE 0
#endif

SPINNER(merge_runs)

static void *volatile kept;

int main(int argc, char **argv __attribute__((unused)))
{
    do {
        kept = malloc(1 << 20);
        merge_runs(0.02);
        usleep(1000);
    } while (!ONCE && argc == 1);
    return 0;
}
