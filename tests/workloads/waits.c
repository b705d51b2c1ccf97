/* waits MODE: waits and page faults of known size. `known` prints what its own clock made of each function. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static int ends[2];

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define TIMED(name, ...)                                                                                               \
    NOINLINE static void name(void)                                                                                    \
    {                                                                                                                  \
        double start = wall_seconds();                                                                                 \
        __VA_ARGS__;                                                                                                   \
        printf("%s %f\n", __func__, wall_seconds() - start);                                                           \
    }

TIMED(sleeps, usleep(300000))
TIMED(waits_for_lock, pthread_mutex_lock(&first))
TIMED(waits_for_pipe, read(ends[0], &(char){0}, 1))
TIMED(naps, for (int i = 0; i < 2000; i++) usleep(50))
TIMED(computes, for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;) for (volatile int i = 0; i < 10000; i++))

static void *release_in_turn(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both);
    usleep(200000);
    pthread_mutex_unlock(&first);
    usleep(250000);
    return write(ends[1], "", 1) < 0 ? NULL : unused;
}

TIMED(everything, pthread_barrier_wait(&both), waits_for_lock(), waits_for_pipe(), sleeps(), naps(), computes())

NOINLINE static void *locks_in_one_order(void *unused)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both);
    return pthread_mutex_lock(&second) ? NULL : unused;
}

NOINLINE static void *locks_in_the_other(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&both);
    return pthread_mutex_lock(&first) ? NULL : unused;
}

NOINLINE static void *queues_behind(void *unused)
{
    return pthread_mutex_lock(&first) ? NULL : unused;
}

NOINLINE static void *spins(void *unused)
{
    for (volatile int forever = 1; forever;)
        ;
    return unused;
}

/* Says if a system call of the main thread is interrupted. */
static void deadlock(int threads, int spinners)
{
    pthread_t thread;
    pthread_create(&thread, NULL, locks_in_one_order, NULL);
    pthread_create(&thread, NULL, locks_in_the_other, NULL);
    while (!pthread_mutex_trylock(&first))
        pthread_mutex_unlock(&first), usleep(1000);
    for (int i = 3; i < threads + spinners; i++)
        pthread_create(&thread, NULL, i < threads ? queues_behind : spins, NULL);
    for (int nothing = epoll_create(1); epoll_wait(nothing, &(struct epoll_event){0}, 1, -1) < 0;)
        dprintf(STDOUT_FILENO, "interrupted\n");
}

#define TOUCH(name, megabytes, advice)                                                                                 \
    NOINLINE static void name(void)                                                                                    \
    {                                                                                                                  \
        size_t size = (size_t)(megabytes) << 20;                                                                       \
        volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);          \
        madvise((void *)memory, size, advice);                                                                         \
        for (size_t at = 0; at < size; at += 4096)                                                                     \
            memory[at] = 1;                                                                                            \
        munmap((void *)memory, size);                                                                                  \
    }
TOUCH(small_pages, 60, MADV_NOHUGEPAGE)
TOUCH(huge_pages, 100, MADV_HUGEPAGE)

int main(int argc, char **argv)
{
    pthread_barrier_init(&both, NULL, 2);
    pthread_t thread;
    if (!strcmp(argv[1], "known") && !pipe(ends) && !pthread_create(&thread, NULL, release_in_turn, NULL))
        everything();
    else if (!strcmp(argv[1], "deadlock"))
        deadlock(atoi(argv[2]), argc > 3);
    else
        small_pages(), huge_pages();
    return 0;
}
