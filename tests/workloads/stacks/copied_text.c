/* Moves an anonymous copy of a part of its text over the original, as programs do to get it onto huge pages. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/mman.h>

#include "../modes.h"

enum {
    PAGE = 4096
};

__attribute__((aligned(PAGE))) SPINNER(leaf)

    __attribute__((aligned(PAGE))) NOINLINE void caller(void)
{
    leaf(0.1);
    KEEP_FRAME();
}

static void replace(uintptr_t start, uintptr_t end)
{
    void *copy = mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(copy != MAP_FAILED && !mprotect(memcpy(copy, (void *)start, end - start), end - start, PROT_READ | PROT_EXEC));
    MUST(mremap(copy, end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED);
}

/* The argument names the part of the text's mapping: `head`, `middle`, `tail` or `all`. */
int main(int argc, char **argv)
{
    uintptr_t start = 0, end = 0, hot = (uintptr_t)leaf;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (hot >= end)
        MUST(fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2);
    replace(!strcmp(argv[1], "head") || !strcmp(argv[1], "all") ? start : hot,
            !strcmp(argv[1], "tail") || !strcmp(argv[1], "all") ? end : hot + PAGE);
    caller();
    KEEP_FRAME();
}
