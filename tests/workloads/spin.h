/* Functions that burn a known amount of their thread's CPU time, nearly all of it in their own code. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline, used))
/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Each differs by its line, so that no compiler or linker merges two. */
#define SPINNER(name)                                                                                                  \
    NOINLINE void name(double seconds)                                                                                 \
    {                                                                                                                  \
        for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)                                               \
            for (int i = 0; i < 50000 + __LINE__; i++)                                                                 \
                __asm__ volatile("" : "+r"(i));                                                                        \
    }
