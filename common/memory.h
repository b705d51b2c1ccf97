/* Allocation that succeeds or ends the process. Sizes read from input are checked against a limit first. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* libiberty has functions of these names, with other arguments. */
#define LINKED_AS(name) __asm__("fprof_" #name)

void *xrealloc(void *memory, size_t count, size_t size) LINKED_AS(xrealloc) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) LINKED_AS(xcalloc) __attribute__((returns_nonnull, malloc));
void *xmemdup(const void *memory, size_t size) LINKED_AS(xmemdup) __attribute__((returns_nonnull));
char *xstrdup(const char *text) LINKED_AS(xstrdup) __attribute__((returns_nonnull, malloc));
char *xasprintf(const char *format, ...) LINKED_AS(xasprintf) __attribute__((returns_nonnull, format(printf, 1, 2)));

/* For a brief job with large tables: page faults, and misses of the TLB, would take a third of a large query. */
void memory_use_huge_pages(void);

/* The row of that name, which must be there, in a table whose rows have a `name`. */
#define ROW_NAMED(table, wanted)                                                                                       \
    ({                                                                                                                 \
        __typeof__(&*(table)) row_ = (table);                                                                          \
        while (strcmp(row_->name, wanted) != 0)                                                                        \
            row_++;                                                                                                    \
        row_;                                                                                                          \
    })
