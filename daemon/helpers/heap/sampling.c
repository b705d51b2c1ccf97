#include "daemon/helpers/heap/sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bpf/core/sieve.h"
#include "daemon/helpers/heap/flow.h"
#include "schema/format/heap_files.h"

enum {
    BUCKET_ADDRESSES = 8,
    OVERFLOWED = 128,
    UNDER_WAY_MAX = 1024,
    PAUSE_NS = 200000,
    PAUSES_MAX = 50000, /* then fprofd has gone */
    THREADS_IN_PROBE_MAX = 4,
    YIELDS_MAX = 10000,
};

PER_THREAD size_t quiet_bytes, allocations_noted;
_Atomic uint8_t bucket_counts[1 << BUCKET_BITS];

static bool is_exact;
static struct heap_flow *flow;
static atomic_uint threads_in_probe;
/* Threads and children take their seeds from this, and not from a system call, which a sandbox may forbid by then. */
static _Atomic u64 next_seed;
static PER_THREAD struct sieve sieve;
static PER_THREAD size_t quiet_at_first;
static _Atomic u64 addresses[1 << BUCKET_BITS][BUCKET_ADDRESSES];

/* With no count, it is about a free, and the weight is an enum heap_event. */
EXPORTED __attribute__((noinline)) void fprof_hand_over(u64 address, u64 weight, u64 count)
{
    __asm__ volatile("nop" : : "r"(address), "r"(weight), "r"(count) : "memory");
}

static void wait_for_room(void)
{
    struct heap_flow *shared = flow;
    uint64_t number = shared ? ++shared->sent : 0;
    for (int pauses = 0; shared && (int64_t)(number - shared->drained) > UNDER_WAY_MAX; pauses++) {
        if (pauses == PAUSES_MAX)
            flow = shared = NULL;
        /* Not through libc, where a sleep can cancel the thread. */
        syscall(SYS_nanosleep, &(struct timespec){0, PAUSE_NS}, NULL);
    }
}

/* A thread that is preempted in the probe keeps some of fprofd's working memory, of which there is not much. */
static void hand_over(u64 address, u64 weight, u64 count)
{
    int saved = errno;
    wait_for_room();
    for (int yields = 0; threads_in_probe >= THREADS_IN_PROBE_MAX && yields < YIELDS_MAX; yields++)
        sched_yield();
    threads_in_probe++;
    fprof_hand_over(address, weight, count);
    threads_in_probe--;
    errno = saved;
}

static void remember(u64 address)
{
    size_t bucket = bucket_of(address);
    if (is_exact)
        return;
    for (int i = 0; i < BUCKET_ADDRESSES; i++) {
        if (atomic_compare_exchange_strong(&addresses[bucket][i], &(u64){0}, address)) {
            bucket_counts[bucket]++;
            return;
        }
    }
    bucket_counts[bucket] |= OVERFLOWED;
}

/* True if the block may have been sampled. */
static bool forget(u64 address)
{
    size_t bucket = bucket_of(address);
    if (!address)
        return false;
    bool is_known = bucket_counts[bucket] & OVERFLOWED;
    for (int i = 0; i < BUCKET_ADDRESSES; i++) {
        if (addresses[bucket][i] == address) {
            addresses[bucket][i] = 0;
            bucket_counts[bucket]--;
            is_known = true;
        }
    }
    return is_known;
}

void note_free(u64 address)
{
    if (forget(address))
        hand_over(address, HEAP_FREED, 0);
}

bool begin_resize(u64 address)
{
    if (!forget(address))
        return false;
    hand_over(address, HEAP_RESIZE_BEGAN, 0);
    return true;
}

void end_resize(u64 address, enum heap_event outcome)
{
    if (outcome == HEAP_RESIZE_FAILED)
        remember(address);
    hand_over(address, outcome, 0);
}

void note_allocation(u64 address, size_t size)
{
    if (!sieve.random)
        sieve_start(&sieve, next_seed++, HEAP_PERIOD);
    allocations_noted++;
    sieve.filled += quiet_at_first - quiet_bytes;
    u64 weight = is_exact ? size : sieve_weigh(&sieve, size, HEAP_PERIOD);
    if (!is_exact)
        quiet_bytes = quiet_at_first = (sieve.point >= sieve.filled ? sieve.point : HEAP_PERIOD) - sieve.filled;
    if (!address || (!weight && !is_exact))
        return;
    remember(address);
    hand_over(address, weight, sieve_count(&sieve, weight, size));
}

void sampling_before_fork(void)
{
    next_seed++;
}

void sampling_start_child(void)
{
    threads_in_probe = 0;
    next_seed = (next_seed ^ next_seed >> 29) * 0xbf58476d1ce4e5b9;
    sieve.random = quiet_bytes = quiet_at_first = 0;
}

/* A sanitizer's own start-up allocates, before its versions of libc's functions work. So these are system calls. */
static void join_flow(const char *path)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    long shared = syscall(SYS_mmap, NULL, sizeof(*flow), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    flow = shared == -1 ? NULL : (void *)shared; // NOLINT(performance-no-int-to-ptr)
    syscall(SYS_close, fd);
    quiet_bytes = quiet_at_first = 0;
    is_exact = true;
    for (size_t i = 0; i < sizeof(bucket_counts); i++)
        bucket_counts[i] = OVERFLOWED;
}

void sampling_start(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    next_seed = (u64)now.tv_nsec ^ (uintptr_t)&sieve;
    const char *path = is_exact ? NULL : getenv(HEAP_FLOW_VARIABLE);
    if (path)
        join_flow(path);
}
