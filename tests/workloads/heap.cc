/* heap MODE: allocations of known size and number. Each function's figures are in tests/system/test_heap.py. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLAIN extern "C" __attribute__((noipa))
#define KEEP(pointer)                                                                                                  \
    ({                                                                                                                 \
        void *kept_ = (pointer);                                                                                       \
        __asm__ volatile("" : "+r"(kept_) : : "memory");                                                               \
        kept_;                                                                                                         \
    })

PLAIN void small(int count)
{
    for (int i = 0; i < count; i++)
        free(KEEP(malloc(100)));
}

PLAIN void zeroed()
{
    for (int i = 0; i < 30; i++)
        KEEP(calloc(10, 70));
}

PLAIN void growing()
{
    void *block = nullptr;
    for (size_t size = 1000; size <= 10000; size += 1000)
        block = KEEP(realloc(block, size));
}

PLAIN void aligned()
{
    void *block = nullptr;
    if (posix_memalign(&block, 64, 640))
        abort();
    free(KEEP(block));
    free(KEEP(aligned_alloc(64, 1280)));
    KEEP(memalign(256, 2560));
}

PLAIN void objects()
{
    for (int i = 0; i < 5; i++)
        delete[] static_cast<char *>(KEEP(new char[2000]));
}

PLAIN void *given_away()
{
    return KEEP(malloc(3 << 20));
}

PLAIN void *free_elsewhere(void *block)
{
    free(block);
    return nullptr;
}

PLAIN void *inherited()
{
    return KEEP(malloc(7777));
}

PLAIN void in_child()
{
    KEEP(malloc(4444));
}

static void known()
{
    small(1000), zeroed(), growing(), aligned(), objects();
    pthread_t thread;
    pthread_create(&thread, nullptr, free_elsewhere, given_away());
    pthread_join(thread, nullptr);
    void *block = inherited();
    if (!fork()) {
        free(block);
        in_child();
        _exit(0);
    }
    wait(nullptr);
}

#define CHURN(name, size)                                                                                              \
    PLAIN void name(size_t bytes)                                                                                      \
    {                                                                                                                  \
        for (size_t done = 0; done < bytes; done += (size))                                                            \
            free(KEEP(malloc(size)));                                                                                  \
    }
CHURN(tiny, 64)
CHURN(middling, 4096)
CHURN(large, 100000)
CHURN(huge, 4 << 20)

PLAIN void leak()
{
    for (int i = 0; i < 300; i++)
        KEEP(malloc(100000));
}

static void print_time()
{
    usleep(5000);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("@%ld.%09ld\n", now.tv_sec, now.tv_nsec);
    usleep(5000);
}

static void *contend(void *)
{
    small(5000);
    return nullptr;
}

int main(int, char **argv)
{
    const size_t unit = 512 << 20;
    if (!strcmp(argv[1], "known")) {
        known();
    } else if (!strcmp(argv[1], "churn")) { /* in turns, which a sampler with a fixed stride would fall in step with */
        for (int i = 0; i < 128; i++)
            tiny(unit / 128), middling(4 * unit / 128), large(7 * unit / 128), huge(8 * unit / 128);
    } else if (!strcmp(argv[1], "leak")) {
        given_away(), print_time(), leak(), large(unit), print_time();
    } else if (!strcmp(argv[1], "threads")) {
        pthread_t threads[40];
        for (pthread_t &thread : threads)
            pthread_create(&thread, nullptr, contend, nullptr);
        for (pthread_t thread : threads)
            pthread_join(thread, nullptr);
    } else { /* for each line of its input */
        for (char line; read(0, &line, 1) == 1 && (known(), write(1, "\n", 1)) == 1;)
            ;
    }
    return 7;
}
