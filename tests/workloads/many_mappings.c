/* many_mappings COUNT SECONDS: makes so many mappings, and then spins. */
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

SPINNER(among_mappings)

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    /* Neighbours with different rights are not merged. */
    for (long count = strtol(argv[1], NULL, 10); count--;)
        if (mmap(NULL, 1, count % 2 ? PROT_EXEC : PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return 1;
    among_mappings(strtod(argv[2], NULL));
    KEEP_FRAME();
    return 0;
}
