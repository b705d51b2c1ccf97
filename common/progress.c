/* A thread draws the line, so that it moves while the job waits or sorts, and no signal interrupts a system call. */
#include "common/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/time_text.h"

#define FIRST_DELAY (500 * MILLISECOND)
#define UPDATE_DELAY (200 * MILLISECOND)

static pthread_t painter;
static sem_t stop_request;
static bool is_running;
static bool is_drawn; /* under the lock of standard error */
static atomic_uint_fast64_t samples_read;

static void draw(int64_t elapsed)
{
    /* A job in the background must not write over the prompt. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    flockfile(stderr);
    fprintf(stderr, "\r%" PRIuFAST64 " samples read in %.1fs; Ctrl-C stops\033[K", atomic_load(&samples_read),
            (double)elapsed / SECOND);
    is_drawn = true;
    funlockfile(stderr);
}

static void *paint(void *unused)
{
    int64_t start = clock_now(CLOCK_MONOTONIC);
    for (int64_t delay = FIRST_DELAY;; delay = UPDATE_DELAY) {
        struct timespec next = timespec_from_ns(clock_now(CLOCK_MONOTONIC) + delay);
        if (!sem_clockwait(&stop_request, CLOCK_MONOTONIC, &next))
            return unused;
        draw(clock_now(CLOCK_MONOTONIC) - start);
    }
}

void progress_start(void)
{
    const char *terminal = getenv("TERM");
    if (is_running || !isatty(STDERR_FILENO) || !terminal || !strcmp(terminal, "dumb"))
        return;
    sem_init(&stop_request, 0, 0);
    is_running = !pthread_create(&painter, NULL, paint, NULL);
}

void progress_count(uint64_t samples)
{
    atomic_fetch_add_explicit(&samples_read, samples, memory_order_relaxed);
}

void progress_erase(void)
{
    if (is_drawn)
        fputs("\r\033[K", stderr);
    is_drawn = false;
}

void progress_stop(void)
{
    if (!is_running)
        return;
    sem_post(&stop_request);
    pthread_join(painter, NULL);
    is_running = false;
    progress_erase();
}
