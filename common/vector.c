#include "common/vector.h"

#include <sys/param.h>

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAX(wanted, MAX(*capacity * 2, 8));
    return xrealloc(items, *capacity, item_size);
}

void vector_cleanup(void *vector)
{
    VECTOR(char) untyped;
    memcpy(&untyped, vector, sizeof(untyped));
    free(untyped.at);
    memset(vector, 0, sizeof(untyped));
}
