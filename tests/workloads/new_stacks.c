/* new_stacks SECONDS DEPTH [rename]: spins at the end of ever new paths through 256 functions, or under ever new names.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "spin.h"

SPINNER(leaf)

static void (*steps[256])(int);
static uint64_t seed = 1;

#define STEP(name)                                                                                                     \
    NOINLINE void step_##name(int depth)                                                                               \
    {                                                                                                                  \
        seed = seed * 6364136223846793005 + 0x##name##1;                                                               \
        if (depth)                                                                                                     \
            steps[seed >> 56](depth - 1);                                                                              \
        else                                                                                                           \
            leaf(0.0005);                                                                                              \
        KEEP_FRAME();                                                                                                  \
    }
#define LIST(name) steps[count++] = step_##name;
#define FOUR(X, start) X(start##0) X(start##1) X(start##2) X(start##3)
#define SIXTEEN(X, start) FOUR(X, start##0) FOUR(X, start##1) FOUR(X, start##2) FOUR(X, start##3)
#define SIXTY_FOUR(X, start) SIXTEEN(X, start##0) SIXTEEN(X, start##1) SIXTEEN(X, start##2) SIXTEEN(X, start##3)
#define ALL(X) SIXTY_FOUR(X, 0) SIXTY_FOUR(X, 1) SIXTY_FOUR(X, 2) SIXTY_FOUR(X, 3)

ALL(STEP)

int main(int argc, char **argv)
{
    int count = 0;
    ALL(LIST)
    for (char name[16]; argc > 2 && cpu_seconds() < strtod(argv[1], NULL); count++) {
        snprintf(name, sizeof(name), "name%d", count);
        if (argc > 3)
            prctl(PR_SET_NAME, name);
        step_0000((int)strtol(argv[2], NULL, 10));
    }
    return 0;
}
