/* Runs a fiber on a stack that is full of a return address from an earlier call. */
#include <ucontext.h>

#include "../modes.h"

SPINNER(leaf)

static void *stack[8192];

NOINLINE void litter(void)
{
    for (size_t i = 0; i < sizeof(stack) / sizeof(*stack); i++)
        stack[i] = __builtin_return_address(0);
}

NOINLINE void fiber(void)
{
    leaf(0.1);
    KEEP_FRAME();
}

int main(void)
{
    ucontext_t home, away;
    litter();
    MUST(getcontext(&away) == 0);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack) / 2};
    away.uc_link = &home;
    makecontext(&away, fiber, 0);
    MUST(swapcontext(&home, &away) == 0);
}
