/* The allocators' functions that are followed, each with its form. The library hooks them, and --pid probes them. */
#pragma once

#include "bpf/core/heap_calls.h"

#define LIKE_MALLOC SIZE_IN(1)
#define LIKE_CALLOC (COUNT_IN(1) | SIZE_IN(2))
#define LIKE_MEMALIGN SIZE_IN(2)
#define LIKE_POSIX_MEMALIGN (SIZE_IN(3) | RETURNS_STATUS)
#define LIKE_REALLOC (OLD_BLOCK_IN(1) | SIZE_IN(2))
#define LIKE_REALLOCARRAY (OLD_BLOCK_IN(1) | COUNT_IN(2) | SIZE_IN(3))
#define LIKE_FREE OLD_BLOCK_IN(1)
#define LIKE_NEW (SIZE_IN(1) | MAY_THROW)

/* The same, with a heap before the other arguments. */
#define IN_HEAP(form)                                                                                                  \
    (((form) + ONE_LATER(form, SIZE_IN) + ONE_LATER(form, COUNT_IN) + ONE_LATER(form, OLD_BLOCK_IN)) |                 \
     IS_IN_SEPARATE_HEAP)
#define ONE_LATER(form, ROLE) ((form) / ROLE(1) % 16 ? ROLE(1) : 0)

#define LIBC_FUNCTIONS(X)                                                                                              \
    X(malloc, LIKE_MALLOC)                                                                                             \
    X(free, LIKE_FREE)                                                                                                 \
    X(calloc, LIKE_CALLOC)                                                                                             \
    X(realloc, LIKE_REALLOC)                                                                                           \
    X(reallocarray, LIKE_REALLOCARRAY)                                                                                 \
    X(posix_memalign, LIKE_POSIX_MEMALIGN)                                                                             \
    X(aligned_alloc, LIKE_MEMALIGN)                                                                                    \
    X(memalign, LIKE_MEMALIGN)                                                                                         \
    X(valloc, LIKE_MALLOC)                                                                                             \
    X(pvalloc, LIKE_MALLOC)                                                                                            \
    X(strdup, RETURNS_STRING)                                                                                          \
    X(strndup, RETURNS_STRING)

#define CXX_OPERATORS(X)                                                                                               \
    X(_Znwm, LIKE_NEW)                                                                                                 \
    X(_ZnwmSt11align_val_t, LIKE_NEW)                                                                                  \
    X(_ZnwmRKSt9nothrow_t, LIKE_MALLOC)                                                                                \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, LIKE_MALLOC)                                                                 \
    X(_Znam, LIKE_NEW)                                                                                                 \
    X(_ZnamSt11align_val_t, LIKE_NEW)                                                                                  \
    X(_ZnamRKSt9nothrow_t, LIKE_MALLOC)                                                                                \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, LIKE_MALLOC)                                                                 \
    X(_ZdlPv, LIKE_FREE)                                                                                               \
    X(_ZdlPvm, LIKE_FREE)                                                                                              \
    X(_ZdlPvRKSt9nothrow_t, LIKE_FREE)                                                                                 \
    X(_ZdlPvSt11align_val_t, LIKE_FREE)                                                                                \
    X(_ZdlPvmSt11align_val_t, LIKE_FREE)                                                                               \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, LIKE_FREE)                                                                  \
    X(_ZdaPv, LIKE_FREE)                                                                                               \
    X(_ZdaPvm, LIKE_FREE)                                                                                              \
    X(_ZdaPvRKSt9nothrow_t, LIKE_FREE)                                                                                 \
    X(_ZdaPvSt11align_val_t, LIKE_FREE)                                                                                \
    X(_ZdaPvmSt11align_val_t, LIKE_FREE)                                                                               \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, LIKE_FREE)

/* Only some allocators have these, and programs test for them. */
#define OPTIONAL_FUNCTIONS(X) RARE_FUNCTIONS(X) JEMALLOC_FUNCTIONS(X) TCMALLOC_FUNCTIONS(X) MIMALLOC_FUNCTIONS(X)

#define RARE_FUNCTIONS(X)                                                                                              \
    X(free_sized, LIKE_FREE)                                                                                           \
    X(free_aligned_sized, LIKE_FREE)                                                                                   \
    X(cfree, LIKE_FREE)                                                                                                \
    X(__libc_free, LIKE_FREE)                                                                                          \
    X(__libc_malloc, LIKE_MALLOC)                                                                                      \
    X(__libc_calloc, LIKE_CALLOC)                                                                                      \
    X(__libc_realloc, LIKE_REALLOC)                                                                                    \
    X(__libc_memalign, LIKE_MEMALIGN)                                                                                  \
    X(reallocf, LIKE_REALLOC | FREES_ON_FAILURE)

#define JEMALLOC_FUNCTIONS(X)                                                                                          \
    X(mallocx, LIKE_MALLOC)                                                                                            \
    X(rallocx, LIKE_REALLOC)                                                                                           \
    X(xallocx, LIKE_REALLOC | RETURNS_SIZE)                                                                            \
    X(dallocx, LIKE_FREE)                                                                                              \
    X(sdallocx, LIKE_FREE)

#define TCMALLOC_FUNCTIONS(X)                                                                                          \
    X(tc_malloc, LIKE_MALLOC)                                                                                          \
    X(tc_malloc_skip_new_handler, LIKE_MALLOC)                                                                         \
    X(tc_valloc, LIKE_MALLOC)                                                                                          \
    X(tc_pvalloc, LIKE_MALLOC)                                                                                         \
    X(tc_new_nothrow, LIKE_MALLOC)                                                                                     \
    X(tc_new_aligned_nothrow, LIKE_MALLOC)                                                                             \
    X(tc_newarray_nothrow, LIKE_MALLOC)                                                                                \
    X(tc_newarray_aligned_nothrow, LIKE_MALLOC)                                                                        \
    X(tc_calloc, LIKE_CALLOC)                                                                                          \
    X(tc_realloc, LIKE_REALLOC)                                                                                        \
    X(tc_memalign, LIKE_MEMALIGN)                                                                                      \
    X(tc_posix_memalign, LIKE_POSIX_MEMALIGN)                                                                          \
    X(tc_new, LIKE_NEW)                                                                                                \
    X(tc_new_aligned, LIKE_NEW)                                                                                        \
    X(tc_newarray, LIKE_NEW)                                                                                           \
    X(tc_newarray_aligned, LIKE_NEW)                                                                                   \
    X(tc_free, LIKE_FREE)                                                                                              \
    X(tc_free_sized, LIKE_FREE)                                                                                        \
    X(tc_cfree, LIKE_FREE)                                                                                             \
    X(tc_delete, LIKE_FREE)                                                                                            \
    X(tc_delete_sized, LIKE_FREE)                                                                                      \
    X(tc_delete_nothrow, LIKE_FREE)                                                                                    \
    X(tc_delete_aligned, LIKE_FREE)                                                                                    \
    X(tc_delete_sized_aligned, LIKE_FREE)                                                                              \
    X(tc_delete_aligned_nothrow, LIKE_FREE)                                                                            \
    X(tc_deletearray, LIKE_FREE)                                                                                       \
    X(tc_deletearray_sized, LIKE_FREE)                                                                                 \
    X(tc_deletearray_nothrow, LIKE_FREE)                                                                               \
    X(tc_deletearray_aligned, LIKE_FREE)                                                                               \
    X(tc_deletearray_sized_aligned, LIKE_FREE)                                                                         \
    X(tc_deletearray_aligned_nothrow, LIKE_FREE)

#define MIMALLOC_FUNCTIONS(X)                                                                                          \
    X(mi_malloc, LIKE_MALLOC)                                                                                          \
    X(mi_malloc_aligned, LIKE_MALLOC)                                                                                  \
    X(mi_malloc_aligned_at, LIKE_MALLOC)                                                                               \
    X(mi_zalloc, LIKE_MALLOC)                                                                                          \
    X(mi_zalloc_aligned, LIKE_MALLOC)                                                                                  \
    X(mi_zalloc_aligned_at, LIKE_MALLOC)                                                                               \
    X(mi_malloc_small, LIKE_MALLOC)                                                                                    \
    X(mi_zalloc_small, LIKE_MALLOC)                                                                                    \
    X(mi_valloc, LIKE_MALLOC)                                                                                          \
    X(mi_pvalloc, LIKE_MALLOC)                                                                                         \
    X(mi_new_nothrow, LIKE_MALLOC)                                                                                     \
    X(mi_new_aligned_nothrow, LIKE_MALLOC)                                                                             \
    X(mi_calloc, LIKE_CALLOC)                                                                                          \
    X(mi_calloc_aligned, LIKE_CALLOC)                                                                                  \
    X(mi_calloc_aligned_at, LIKE_CALLOC)                                                                               \
    X(mi_mallocn, LIKE_CALLOC)                                                                                         \
    X(mi_realloc, LIKE_REALLOC)                                                                                        \
    X(mi_realloc_aligned, LIKE_REALLOC)                                                                                \
    X(mi_realloc_aligned_at, LIKE_REALLOC)                                                                             \
    X(mi_rezalloc, LIKE_REALLOC)                                                                                       \
    X(mi_rezalloc_aligned, LIKE_REALLOC)                                                                               \
    X(mi_rezalloc_aligned_at, LIKE_REALLOC)                                                                            \
    X(mi_expand, LIKE_REALLOC)                                                                                         \
    X(mi_reallocf, LIKE_REALLOC | FREES_ON_FAILURE)                                                                    \
    X(mi_recalloc, LIKE_REALLOCARRAY)                                                                                  \
    X(mi_recalloc_aligned, LIKE_REALLOCARRAY)                                                                          \
    X(mi_recalloc_aligned_at, LIKE_REALLOCARRAY)                                                                       \
    X(mi_reallocn, LIKE_REALLOCARRAY)                                                                                  \
    X(mi_reallocarray, LIKE_REALLOCARRAY)                                                                              \
    X(mi_aligned_recalloc, LIKE_REALLOCARRAY)                                                                          \
    X(mi_aligned_offset_recalloc, LIKE_REALLOCARRAY)                                                                   \
    X(mi_memalign, LIKE_MEMALIGN)                                                                                      \
    X(mi_aligned_alloc, LIKE_MEMALIGN)                                                                                 \
    X(mi_posix_memalign, LIKE_POSIX_MEMALIGN)                                                                          \
    X(mi_strdup, RETURNS_STRING)                                                                                       \
    X(mi_strndup, RETURNS_STRING)                                                                                      \
    X(mi_new, LIKE_NEW)                                                                                                \
    X(mi_new_aligned, LIKE_NEW)                                                                                        \
    X(mi_new_n, LIKE_CALLOC | MAY_THROW)                                                                               \
    X(mi_new_realloc, LIKE_REALLOC | MAY_THROW)                                                                        \
    X(mi_new_reallocn, LIKE_REALLOCARRAY | MAY_THROW)                                                                  \
    X(mi_free, LIKE_FREE)                                                                                              \
    X(mi_cfree, LIKE_FREE)                                                                                             \
    X(mi_free_size, LIKE_FREE)                                                                                         \
    X(mi_free_aligned, LIKE_FREE)                                                                                      \
    X(mi_free_size_aligned, LIKE_FREE)                                                                                 \
    X(mi_heap_malloc, IN_HEAP(LIKE_MALLOC))                                                                            \
    X(mi_heap_malloc_aligned, IN_HEAP(LIKE_MALLOC))                                                                    \
    X(mi_heap_malloc_aligned_at, IN_HEAP(LIKE_MALLOC))                                                                 \
    X(mi_heap_zalloc, IN_HEAP(LIKE_MALLOC))                                                                            \
    X(mi_heap_zalloc_aligned, IN_HEAP(LIKE_MALLOC))                                                                    \
    X(mi_heap_zalloc_aligned_at, IN_HEAP(LIKE_MALLOC))                                                                 \
    X(mi_heap_malloc_small, IN_HEAP(LIKE_MALLOC))                                                                      \
    X(mi_heap_calloc, IN_HEAP(LIKE_CALLOC))                                                                            \
    X(mi_heap_calloc_aligned, IN_HEAP(LIKE_CALLOC))                                                                    \
    X(mi_heap_calloc_aligned_at, IN_HEAP(LIKE_CALLOC))                                                                 \
    X(mi_heap_mallocn, IN_HEAP(LIKE_CALLOC))                                                                           \
    X(mi_heap_realloc, IN_HEAP(LIKE_REALLOC))                                                                          \
    X(mi_heap_realloc_aligned, IN_HEAP(LIKE_REALLOC))                                                                  \
    X(mi_heap_realloc_aligned_at, IN_HEAP(LIKE_REALLOC))                                                               \
    X(mi_heap_rezalloc, IN_HEAP(LIKE_REALLOC))                                                                         \
    X(mi_heap_rezalloc_aligned, IN_HEAP(LIKE_REALLOC))                                                                 \
    X(mi_heap_rezalloc_aligned_at, IN_HEAP(LIKE_REALLOC))                                                              \
    X(mi_heap_reallocf, IN_HEAP(LIKE_REALLOC) | FREES_ON_FAILURE)                                                      \
    X(mi_heap_recalloc, IN_HEAP(LIKE_REALLOCARRAY))                                                                    \
    X(mi_heap_recalloc_aligned, IN_HEAP(LIKE_REALLOCARRAY))                                                            \
    X(mi_heap_recalloc_aligned_at, IN_HEAP(LIKE_REALLOCARRAY))                                                         \
    X(mi_heap_reallocn, IN_HEAP(LIKE_REALLOCARRAY))                                                                    \
    X(mi_heap_alloc_new, IN_HEAP(LIKE_NEW))                                                                            \
    X(mi_heap_alloc_new_n, IN_HEAP(LIKE_CALLOC) | MAY_THROW)                                                           \
    X(mi_heap_strdup, IN_HEAP(RETURNS_STRING))                                                                         \
    X(mi_heap_strndup, IN_HEAP(RETURNS_STRING))
