#include "common/random.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

uint64_t random_word(void)
{
    uint64_t word;
    if (getentropy(&word, sizeof(word)))
        err(EXIT_FAILURE, "cannot get random bytes from the kernel");
    return word;
}
