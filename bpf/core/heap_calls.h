/* What the preloaded library, the BPF programs and fprofd agree on about calls into an allocator. */
#pragma once

#include "bpf/core/abi.h"

/*
 * A function's form says what its arguments and its result mean. Arguments count from 1. One that takes an old block
 * and a size resizes that block, and one that takes no size frees it.
 */
#define SIZE_IN(argument) (argument)
#define COUNT_IN(argument) ((argument) << 4)
#define OLD_BLOCK_IN(argument) ((argument) << 8)

enum {
    FORM_ARGUMENTS = 4,            /* a form names no later argument */
    RETURNS_STATUS = 1 << 12,      /* which is 0 if it has put the block where its first argument points */
    RETURNS_STRING = 1 << 13,      /* whose length is the size */
    RETURNS_SIZE = 1 << 14,        /* of the old block, which never moves */
    FREES_ON_FAILURE = 1 << 15,    /* too */
    MAY_THROW = 1 << 16,           /* a C++ exception */
    IS_IN_SEPARATE_HEAP = 1 << 17, /* which can be destroyed, with no free for each block */
};

#define FORM_INLINE static inline __attribute__((always_inline))

FORM_INLINE u64 form_argument(u32 number, const u64 arguments[FORM_ARGUMENTS], u64 if_none)
{
    number &= 0xf;
    return number == 1   ? arguments[0]
           : number == 2 ? arguments[1]
           : number == 3 ? arguments[2]
           : number == 4 ? arguments[3]
                         : if_none;
}

FORM_INLINE u64 form_size(u32 form, const u64 arguments[FORM_ARGUMENTS])
{
    return form_argument(form, arguments, 0) * form_argument(form >> 4, arguments, 1);
}

FORM_INLINE u64 form_old_block(u32 form, const u64 arguments[FORM_ARGUMENTS])
{
    return form_argument(form >> 8, arguments, 0);
}

FORM_INLINE int form_allocates(u32 form)
{
    return form & (SIZE_IN(0xf) | RETURNS_STRING);
}

/*
 * The `variant` of a record of the kind `free`.
 *
 * A free is reported before it happens: afterwards, another thread could get the address and be heard of first. But a
 * resize frees the old block only if it succeeds. So it reports twice, and in between the block has no address.
 */
enum heap_event {
    HEAP_FREED,
    HEAP_RESIZE_BEGAN,
    HEAP_RESIZE_SUCCEEDED,
    HEAP_RESIZE_FAILED,
    HEAP_LEFT_BY_EXEC, /* all that the process's former program had */
};

/* A resize to nothing frees the block, and may return no new one. */
FORM_INLINE enum heap_event resize_outcome(u32 form, u64 new_block, u64 size)
{
    return new_block || !size || form & FREES_ON_FAILURE ? HEAP_RESIZE_SUCCEEDED : HEAP_RESIZE_FAILED;
}
