/* A growable array of any type. A zeroed vector is empty; `scoped(vector)` frees one. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/memory.h"

#define VECTOR_FIELDS(type)                                                                                            \
    __typeof__(type) *at;                                                                                              \
    size_t count, capacity

#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        VECTOR_FIELDS(type);                                                                                           \
    }

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) __attribute__((returns_nonnull));
void vector_cleanup(void *vector);
#define vector_free(vector) vector_cleanup(vector)

#define vector_reserve(vector, wanted)                                                                                 \
    ((wanted) > (vector)->capacity || !(vector)->at                                                                    \
         ? (void)((vector)->at = vector_grow((vector)->at, &(vector)->capacity, (wanted), sizeof(*(vector)->at)))      \
         : (void)0)

/* Adds items without setting them, and gives the first. */
#define vector_extend(vector, more)                                                                                    \
    ({                                                                                                                 \
        size_t more_ = (more);                                                                                         \
        vector_reserve(vector, (vector)->count + more_);                                                               \
        (vector)->count += more_;                                                                                      \
        (vector)->at + (vector)->count - more_;                                                                        \
    })

#define vector_push(vector, ...)                                                                                       \
    do {                                                                                                               \
        __typeof__(*(vector)->at) item_ = __VA_ARGS__;                                                                 \
        *vector_extend(vector, 1) = item_;                                                                             \
    } while (0)

/* Grows to at least `wanted` items, the new ones zeroed. */
#define vector_pad(vector, wanted)                                                                                     \
    do {                                                                                                               \
        if ((wanted) > (vector)->count) {                                                                              \
            size_t missing_ = (wanted) - (vector)->count;                                                              \
            memset(vector_extend(vector, missing_), 0, missing_ * sizeof(*(vector)->at));                              \
        }                                                                                                              \
    } while (0)

/* Gives back the room for more items. */
#define vector_shrink(vector)                                                                                          \
    ((vector)->at                                                                                                      \
         ? (void)((vector)->at = xrealloc((vector)->at, (vector)->capacity = (vector)->count, sizeof(*(vector)->at)))  \
         : (void)0)

#define vector_last(vector) (&(vector)->at[(vector)->count - 1])

/* The last item takes its place. */
#define vector_remove(vector, item) ((void)memmove(item, (vector)->at + --(vector)->count, sizeof(*(item))))

#define vector_sort(vector, compare)                                                                                   \
    ((vector)->count ? qsort((vector)->at, (vector)->count, sizeof(*(vector)->at), compare) : (void)0)

#define vector_each(item, vector)                                                                                      \
    for (__typeof__(*(vector)->at) *item = (vector)->at; (item) && (item) < (vector)->at + (vector)->count; (item)++)

/* The three-way result that qsort wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}
