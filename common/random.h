#pragma once

#include <stdint.h>

/* From the kernel, and fit for secrets. The program ends if the kernel gives none. */
uint64_t random_word(void);
