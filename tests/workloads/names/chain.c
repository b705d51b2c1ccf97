/* Code to be named. Tests find an instruction by the constant that it stores, and its line by the same number. */
#include <stdio.h>
#include <stdlib.h>

#include "chain.h"

volatile int sink;

__attribute__((always_inline)) static inline void middle(int count)
{
    for (int i = 0; i < count; i++)
        innermost();
    if (count == 77)
        puts("this and the loop lie apart");
}

__attribute__((noinline)) void outer(int count)
{
    sink = count;
    middle(count);
    sink = 0x5eed0002;
}

__attribute__((noinline, cold)) static void complain(void)
{
    puts("rare");
}

__attribute__((noinline)) static void has_parts(int count, int constant)
{
    if (count == 99) {
        complain();
        sink = 0x5eed0003;
        abort();
    }
    sink = 0x5eed0004;
    sink = constant;
}

int main(int count, char **arguments)
{
    (void)arguments;
    outer(count);
    has_parts(count, 5);
    return 0;
}
