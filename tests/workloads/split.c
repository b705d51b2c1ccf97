/* split SECONDS: spends half of so much CPU time in one function, 30% in another and 20% in a third. */
#include <stdlib.h>
#include <sys/param.h>

#include "spin.h"

SPINNER(half)
SPINNER(three_tenths)
SPINNER(fifth)

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    /* Rounds of uneven length, so that no timer keeps step with them. */
    for (unsigned round = 0; cpu_seconds() < seconds; round++) {
        double length = MIN(seconds, 0.011 + 0.0013 * (round % 7));
        half(0.5 * length);
        three_tenths(0.3 * length);
        fifth(0.2 * length);
    }
    return 0;
}
