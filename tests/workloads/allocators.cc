/*
 * allocators [served | served-by-thread]: calls each allocator's own functions, for tests/system/test_heap_hooks.py.
 * It is built with -DJEMALLOC, -DMIMALLOC, -DTCMALLOC or none. A `keeps_` function keeps 1 MiB, and a `frees_` one
 * none.
 */
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <unistd.h>

static const size_t MB = 1 << 20;
static volatile size_t too_much = 1UL << 60;
static void *volatile kept;

#define CASE(name, ...)                                                                                                \
    extern "C" __attribute__((noipa)) void name()                                                                      \
    {                                                                                                                  \
        __VA_ARGS__;                                                                                                   \
        kept = nullptr;                                                                                                \
    }                                                                                                                  \
    static const int name##_number = (cases[case_count] = name, case_count++);

static void (*cases[32])();
static int case_count;
static char text[MB];

CASE(keeps_new, kept = new char[MB])
CASE(keeps_nothrow_new, kept = operator new[](MB, std::nothrow))
CASE(frees_by_delete, kept = malloc(MB); delete[] static_cast<char *>(kept))
CASE(keeps_string, kept = strdup(text))
CASE(keeps_array, kept = malloc(MB / 2); kept = reallocarray(kept, MB / 8, 8))
CASE(keeps_after_failed_realloc, kept = malloc(MB); kept = realloc(kept, too_much))
CASE(frees_after_failed_realloc, void *volatile block = malloc(MB); kept = realloc(block, too_much); free(block))
#ifndef MIMALLOC /* Debian's aborts where it should throw. */
static inline __attribute__((always_inline)) void *new_after_exception()
{
    try {
        return new char[too_much];
    } catch (std::bad_alloc &) {
        return new char[MB];
    }
}
CASE(keeps_after_exception, kept = new_after_exception())
#endif

#if defined JEMALLOC
extern "C" void *mallocx(size_t, int), *rallocx(void *, size_t, int), sdallocx(void *, size_t, int);
CASE(keeps_own, kept = mallocx(MB, 0))
CASE(keeps_own_resized, kept = rallocx(malloc(MB / 2), MB, 0))
CASE(frees_own, sdallocx(malloc(MB), MB, 0))
#elif defined MIMALLOC
extern "C" void *mi_malloc(size_t), *mi_recalloc(void *, size_t, size_t), mi_free(void *);
extern "C" void *mi_heap_new(), *mi_heap_calloc(void *, size_t, size_t), mi_heap_destroy(void *);
CASE(keeps_own, kept = mi_malloc(MB))
CASE(keeps_own_resized, kept = mi_recalloc(malloc(MB / 2), 4, MB / 4))
CASE(frees_own, mi_free(malloc(MB)))
CASE(frees_with_heap, void *heap = mi_heap_new(); kept = mi_heap_calloc(heap, 2, MB / 2); mi_heap_destroy(heap))
#elif defined TCMALLOC
extern "C" void *tc_malloc(size_t), *tc_realloc(void *, size_t), tc_free_sized(void *, size_t);
CASE(keeps_own, kept = tc_malloc(MB))
CASE(keeps_own_resized, kept = tc_realloc(malloc(MB / 2), MB))
CASE(frees_own, tc_free_sized(malloc(MB), MB))
#else
extern "C" __attribute__((weak)) void sdallocx(void *, size_t, int);
CASE(keeps_pages, kept = pvalloc(MB))
CASE(frees_as_no_jemalloc_is_there, kept = malloc(MB); sdallocx ? abort() : free(kept))
#endif

static void run_cases()
{
    for (int i = 0; i < case_count; i++)
        cases[i]();
}

/* Says when it is ready, and when it has answered a byte of input. */
static void *serve(void *)
{
    for (char byte; write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1;)
        run_cases();
    exit(0);
}

int main(int count, char **arguments)
{
    memset(text, 'x', MB - 1);
    if (count == 1) {
        run_cases();
        return 0;
    }
    if (!strcmp(arguments[1], "served"))
        serve(nullptr);
    char byte;
    pthread_t thread;
    if (write(1, "\n", 1) != 1 || read(0, &byte, 1) != 1 || pthread_create(&thread, nullptr, serve, nullptr))
        return 1;
    pthread_exit(nullptr);
}
