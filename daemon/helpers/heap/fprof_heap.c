/*
 * Preloaded by `record --kind alloc`. It picks allocations, remembers them until they are freed, and calls a function
 * on which fprofd has a probe. It unwinds nothing, allocates nothing and takes no lock.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bpf/core/sieve.h"
#include "daemon/helpers/heap/flow.h"
#include "schema/format/heap_files.h"

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    BUCKET_BITS = 15,
    BUCKET_ADDRESSES = 8,
    OVERFLOWED = 128,
    UNDER_WAY_MAX = 1024,
    PAUSE_NS = 200000,
    PAUSES_MAX = 50000, /* then fprofd has gone */
    THREADS_IN_PROBE_MAX = 4,
    YIELDS_MAX = 10000,
};

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void (*free)(void *);
} next;

static bool is_exact;
static struct heap_flow *flow;
static atomic_uint threads_in_probe;
static PER_THREAD struct sieve sieve;
/* How many bytes may pass before the sieve need be asked, and how many that was at first. */
static PER_THREAD size_t quiet_bytes, quiet_at_first;
static PER_THREAD size_t allocations_noted;

/* Most frees stop at the counts, which fit the CPU's cache. */
static _Atomic uint8_t counts[1 << BUCKET_BITS];
static _Atomic(void *) addresses[1 << BUCKET_BITS][BUCKET_ADDRESSES];

/* With no count, it is a free. */
EXPORTED __attribute__((noinline)) void fprof_hand_over(void *address, uint64_t weight, uint64_t count)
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
static void hand_over(void *address, uint64_t weight, uint64_t count)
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

static inline size_t bucket_of(const void *address)
{
    return (uintptr_t)address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

static void remember(void *address)
{
    size_t bucket = bucket_of(address);
    for (int i = 0; i < BUCKET_ADDRESSES; i++) {
        if (atomic_compare_exchange_strong(&addresses[bucket][i], &(void *){NULL}, address)) {
            counts[bucket]++;
            return;
        }
    }
    counts[bucket] |= OVERFLOWED;
}

/* Before the allocation is freed: after that, another thread could get it and be heard of first. */
static __attribute__((noinline)) void note_free(void *address)
{
    size_t bucket = bucket_of(address);
    bool is_known = counts[bucket] & OVERFLOWED;
    for (int i = 0; address && i < BUCKET_ADDRESSES; i++) {
        if (addresses[bucket][i] == address) {
            addresses[bucket][i] = NULL;
            counts[bucket]--;
            is_known = true;
        }
    }
    if (address && is_known)
        hand_over(address, 0, 0);
}

static inline bool may_be_known(const void *address)
{
    return atomic_load_explicit(&counts[bucket_of(address)], memory_order_relaxed);
}

static void *note_allocation(void *address, size_t size)
{
    if (!sieve.random) {
        struct timespec now;
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
        sieve_start(&sieve, (uint64_t)now.tv_nsec ^ (uintptr_t)&sieve, HEAP_PERIOD);
    }
    allocations_noted++;
    sieve.filled += quiet_at_first - quiet_bytes;
    uint64_t weight = is_exact ? size : sieve_weigh(&sieve, size, HEAP_PERIOD);
    if (!is_exact)
        quiet_bytes = quiet_at_first = (sieve.point >= sieve.filled ? sieve.point : HEAP_PERIOD) - sieve.filled;
    if (!address || (!weight && !is_exact))
        return address;
    if (!is_exact)
        remember(address);
    hand_over(address, weight, sieve_count(&sieve, weight, size));
    return address;
}

/* A thread's first call is never quiet, so the next allocator has been found by then. */
static inline bool is_quiet(size_t size)
{
    if (UNLIKELY(size >= quiet_bytes))
        return false;
    quiet_bytes -= size;
    return true;
}

static void start_child(void)
{
    threads_in_probe = 0;
    sieve.random = quiet_bytes = quiet_at_first = 0;
}

/* A sanitizer's own start-up allocates, before its versions of libc's functions work or the environment is set. */
static void join_flow(void)
{
    const char *path = is_exact ? NULL : getenv(HEAP_FLOW_VARIABLE);
    if (!path)
        return;
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    long shared = syscall(SYS_mmap, NULL, sizeof(*flow), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    flow = shared == -1 ? NULL : (void *)shared; // NOLINT(performance-no-int-to-ptr)
    syscall(SYS_close, fd);
    quiet_bytes = quiet_at_first = 0;
    is_exact = true;
    for (size_t i = 0; i < sizeof(counts); i++)
        counts[i] = OVERFLOWED;
}

/* Other libraries' constructors may allocate before ours has run. False for dlsym's own allocations, which may fail. */
static bool start(void)
{
    static bool is_starting;
    if (next.free || is_starting)
        return next.free;
    is_starting = true;
    int saved = errno;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.valloc = dlsym(RTLD_NEXT, "valloc");
    join_flow();
    next.free = dlsym(RTLD_NEXT, "free");
    errno = saved;
    return true;
}

__attribute__((constructor)) static void load(void)
{
    int saved = errno;
    start();
    join_flow();
    errno = saved;
    pthread_atfork(NULL, NULL, start_child);
}

/* The slow way is a function of its own, so that the fast one needs no frame. */
#define ALLOCATOR(name, parameters, arguments, size)                                                                   \
    static __attribute__((noinline)) void *noted_##name parameters                                                     \
    {                                                                                                                  \
        return start() ? note_allocation(next.name arguments, size) : NULL;                                            \
    }                                                                                                                  \
    EXPORTED void *name parameters                                                                                     \
    {                                                                                                                  \
        return is_quiet(size) ? next.name arguments : noted_##name arguments;                                          \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t count, size_t size), (count, size), (count * size))
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(valloc, (size_t size), (size), size)

EXPORTED void *realloc(void *address, size_t size)
{
    if (UNLIKELY(may_be_known(address)))
        note_free(address);
    if (is_quiet(size))
        return next.realloc(address, size);
    return start() ? note_allocation(next.realloc(address, size), size) : NULL;
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (is_quiet(size))
        return next.posix_memalign(out, alignment, size);
    int failure = start() ? next.posix_memalign(out, alignment, size) : ENOMEM;
    note_allocation(failure ? NULL : *out, size);
    return failure;
}

static __attribute__((noinline)) void noted_free(void *address)
{
    note_free(address);
    if (start())
        next.free(address);
}

EXPORTED void free(void *address)
{
    if (UNLIKELY(may_be_known(address) || !next.free))
        noted_free(address);
    else
        next.free(address);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* C++'s own operators call malloc and free, but those of jemalloc and its like do not. None has over three arguments.
 */
typedef void *cxx_operator(void *first, size_t second, size_t third);

/* A plugin may have loaded the C++ library for itself alone. */
static cxx_operator *find_operator(const char *symbol)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    int saved = errno;
    start();
    void *found = dlsym(RTLD_NEXT, symbol);
    for (size_t i = 0; !found && i < sizeof(libraries) / sizeof(*libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY);
        found = library ? dlsym(library, symbol) : NULL;
    }
    if (!found)
        abort();
    errno = saved;
    return found;
}

static inline void *call_new(cxx_operator **known, const char *symbol, void *size, size_t second, size_t third)
{
    if (UNLIKELY(!*known))
        *known = find_operator(symbol);
    size_t quiet_before = quiet_bytes, noted_before = allocations_noted;
    void *address = (*known)(size, second, third);
    bool was_seen = quiet_bytes != quiet_before || allocations_noted != noted_before;
    return was_seen || is_quiet((size_t)size) ? address : note_allocation(address, (size_t)size);
}

static inline void *call_delete(cxx_operator **known, const char *symbol, void *address, size_t second, size_t third)
{
    if (UNLIKELY(!*known))
        *known = find_operator(symbol);
    if (UNLIKELY(may_be_known(address)))
        note_free(address);
    return (*known)(address, second, third);
}

#define OPERATOR(call, symbol)                                                                                         \
    EXPORTED void *symbol(void *first, size_t second, size_t third)                                                    \
    {                                                                                                                  \
        static cxx_operator *known;                                                                                    \
        return call(&known, #symbol, first, second, third);                                                            \
    }
#define NEW(rest) OPERATOR(call_new, _Znwm##rest) OPERATOR(call_new, _Znam##rest)
#define DELETE(rest) OPERATOR(call_delete, _ZdlPv##rest) OPERATOR(call_delete, _ZdaPv##rest)

NEW()
NEW(RKSt9nothrow_t)
NEW(St11align_val_t)
NEW(St11align_val_tRKSt9nothrow_t)
DELETE()
DELETE(m)
DELETE(RKSt9nothrow_t)
DELETE(St11align_val_t)
DELETE(mSt11align_val_t)
DELETE(St11align_val_tRKSt9nothrow_t)
