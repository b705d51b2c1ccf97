/* cmocka, and what every unit test wants beside it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        struct error *unexpected_ = (call);                                                                            \
        if (unexpected_) {                                                                                             \
            fail_msg("%s", unexpected_->message);                                                                      \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

/* Seeded, so that a failing property fails again. */
static inline uint64_t random_next(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return *seed ^ *seed >> 29 ^ *seed >> 47;
}
