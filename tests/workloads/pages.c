/*
 * Does to its memory what each line of its input says, and answers with an empty line. A line is a word and a number of
 * MiB. Each word that touches pages does so in a function of that name.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP static __attribute__((noipa)) void

enum {
    MIB = 1 << 20,
    HUGE_PAGE = 2 * MIB
};

static char *area; /* the latest that was kept */
static size_t area_size;

static char *map(size_t size, int flags, int advice)
{
    char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED)
        exit(1);
    madvise(start, size + HUGE_PAGE, advice);
    return start;
}

static inline __attribute__((always_inline)) void touch(volatile char *start, size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        start[at] = 1;
}

STEP keep(size_t size)
{
    touch(area = map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), area_size = size);
}

STEP share(size_t size)
{
    touch(map(size, MAP_SHARED, MADV_NOHUGEPAGE), size);
}

/* Slowly, as a leak would. */
STEP huge(size_t size)
{
    char *start = map(size, MAP_PRIVATE, MADV_HUGEPAGE);
    start += -(size_t)start % HUGE_PAGE;
    for (size_t at = 0; at < size; at += HUGE_PAGE) {
        touch(start + at, HUGE_PAGE);
        usleep(5000);
    }
}

STEP churn(size_t size)
{
    char *start = map(size, MAP_PRIVATE, MADV_NOHUGEPAGE);
    touch(start, size);
    munmap(start, size + HUGE_PAGE);
}

STEP rewrite(size_t size)
{
    touch(area, size);
}

/* Takes two faults for each page, as a hash table in new memory does. */
STEP insert(size_t size)
{
    volatile char *start = map(size, MAP_PRIVATE, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        if (!start[at])
            start[at] = 1;
}

STEP copy(size_t size)
{
    volatile char *start = map(size, MAP_PRIVATE, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        start[at] = area[at];
}

/* Moves the area, and fills its new end. */
STEP grow(size_t size)
{
    size_t room = area_size + size + HUGE_PAGE;
    area =
        mremap(area, area_size + HUGE_PAGE, room, MREMAP_MAYMOVE | MREMAP_FIXED, map(room, MAP_PRIVATE, MADV_NORMAL));
    touch(area + area_size, size);
    area_size += size;
}

static void advise(size_t size)
{
    madvise(area, size, MADV_DONTNEED);
}

static void swap(size_t size)
{
    madvise(area, size, MADV_PAGEOUT);
}

/* Gives the pages the same entries that NUMA balancing does. */
static void protect(size_t size)
{
    mprotect(area, size, PROT_NONE);
}

static void populate(size_t size)
{
    map(size, MAP_PRIVATE | MAP_POPULATE, MADV_NORMAL);
}

/* Leaves every page write-protected, so that writing to it faults again. */
static void fork_child(size_t size __attribute__((unused)))
{
    if (!fork())
        _exit(0);
    wait(NULL);
}

static void exec(size_t size __attribute__((unused)))
{
    execl("/proc/self/exe", "pages", "answer", NULL);
}

int main(int argc, char **argv __attribute__((unused)))
{
    static const struct {
        const char *word;
        void (*run)(size_t size);
    } steps[] = {{"keep", keep}, {"share", share},     {"huge", huge}, {"churn", churn},       {"rewrite", rewrite},
                 {"grow", grow}, {"advise", advise},   {"swap", swap}, {"populate", populate}, {"fork", fork_child},
                 {"exec", exec}, {"protect", protect}, {"copy", copy}, {"insert", insert}};
    setlinebuf(stdout);
    if (argc > 1)
        puts("");
    for (char line[64]; fgets(line, sizeof(line), stdin); puts(""))
        for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
            if (!strncmp(line, steps[i].word, strlen(steps[i].word)))
                steps[i].run(strtoul(line + strlen(steps[i].word), NULL, 10) * MIB);
    return 0;
}
