#include "common/memory.h"

#include <err.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

enum {
    HUGE_PAGE = 2 << 20,
    SMALL_PART = 512 << 10,
    HEAP_STEP = 32 << 20,
    OWN_MAPPING_FROM = 4 << 20
};

static size_t huge_from = SIZE_MAX;

/* The heap's first part stays in small pages, which suits a small job. */
void memory_use_huge_pages(void)
{
    mallopt(M_TOP_PAD, HEAP_STEP);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    char *start = xrealloc(NULL, SMALL_PART, 1);
    madvise((void *)roundup((uintptr_t)start + SMALL_PART, HUGE_PAGE), HEAP_STEP - 2 * HUGE_PAGE, MADV_HUGEPAGE);
    free(start);
    huge_from = OWN_MAPPING_FROM;
}

/* The advice covers a block's whole mapping, as one that is split cannot be moved to grow. */
static void *advised(void *memory, size_t size)
{
    if (size >= huge_from) {
        size_t before = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
    return memory;
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    return advised(checked(reallocarray(memory, count ? count : 1, size)), count * size);
}

void *xcalloc(size_t count, size_t size)
{
    return advised(checked(calloc(count ? count : 1, size)), count * size);
}

void *xmemdup(const void *memory, size_t size)
{
    void *copy = xrealloc(NULL, size, 1);
    return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
