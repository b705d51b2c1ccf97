/* deep_recursion DEPTH: spins for ever, DEPTH calls down. */
#include <stdlib.h>

static volatile unsigned long counter;

__attribute__((noinline)) static void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        for (int i = 0; i < 1000000; i++)
            counter++;
    counter++; /* so that the call is no tail call */
}

int main(int argc, char **argv)
{
    for (;;)
        descend(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
}
