/* hoard COUNT: makes so many allocations of 24 bytes, and frees the first thousand. */
#include <stdlib.h>

void *volatile kept[1000], *volatile last;

int main(int argc, char **argv)
{
    for (long i = 0, count = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i < count; i++)
        *(i < 1000 ? &kept[i] : &last) = malloc(24);
    for (int i = 0; i < 1000; i++)
        free(kept[i]);
    return 0;
}
