/* Scopes clean up after themselves, and take() makes a change of owner visible. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scoped(name) __attribute__((cleanup(name##_cleanup), unused))

/* Lets `scoped(name) type variable` call `release` on a pointer that is still set. */
#define DEFINE_CLEANUP(name, type, release)                                                                            \
    static inline void name##_cleanup(__typeof__(type) *variable)                                                      \
    {                                                                                                                  \
        if (*variable)                                                                                                 \
            release(*variable);                                                                                        \
    }

#define take(pointer)                                                                                                  \
    ({                                                                                                                 \
        __typeof__(*(pointer)) taken_ = *(pointer);                                                                    \
        *(pointer) = NULL;                                                                                             \
        taken_;                                                                                                        \
    })

static inline void memory_cleanup(void *variable)
{
    free(*(void **)variable);
}

static inline void fd_cleanup(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

DEFINE_CLEANUP(file, FILE *, fclose)
