/* Another compilation unit for chain.c. */
#include "chain.h"

__attribute__((always_inline)) static inline void helper(void)
{
    sink = 0x5eed0005;
}

__attribute__((used, section("more_code"))) void second(void)
{
    helper();
    innermost();
}
