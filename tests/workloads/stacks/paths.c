/* paths LEVELS SECONDS FIRST: takes every path of turns that starts with FIRST. The leaf tells its number of rights. */
#include "../modes.h"

SPINNER(even)
SPINNER(odd)

static double seconds;
static unsigned path;
void left(int level), right(int level);

#define TURN(name)                                                                                                     \
    NOINLINE void name(int level)                                                                                      \
    {                                                                                                                  \
        if (level--)                                                                                                   \
            (path >> level & 1 ? right : left)(level);                                                                 \
        else                                                                                                           \
            (__builtin_parity(path) ? odd : even)(seconds);                                                            \
        __asm__ volatile("" ::"i"(__LINE__));                                                                          \
    }

TURN(left)
TURN(right)

int main(int argc, char **argv)
{
    MUST(argc == 4);
    int rest = atoi(argv[1]) - 1, first = !strcmp(argv[3], "right");
    seconds = atof(argv[2]);
    for (path = first << rest; path >> rest == first; path++)
        (first ? right : left)(rest);
}
