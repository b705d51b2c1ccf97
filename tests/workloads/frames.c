/* frames SECONDS: spends that long in each of a thread, a signal handler, a leaf with no frame and the vDSO. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "spin.h"

static double seconds;

SPINNER(spin)

NOINLINE static void *thread_main(void *unused)
{
    spin(seconds);
    KEEP_FRAME();
    return unused;
}

NOINLINE static void handler(int signal_number)
{
    (void)signal_number;
    spin(seconds); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads a clock */
    KEEP_FRAME();
}

NOINLINE static void interrupted(void)
{
    raise(SIGUSR1);
    KEEP_FRAME();
}

NOINLINE static void frameless(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("" : "+r"(i));
}

NOINLINE static void calls_frameless(void)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        frameless();
}

NOINLINE static void reads_clock(void)
{
    struct timespec now;
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (int i = 0; i < 1000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
    signal(SIGUSR1, handler);
    interrupted();
    calls_frameless();
    reads_clock();
    return 0;
}
