#pragma once

#include <stdint.h>

#include "common/error.h"

/* `500M`, `1.5G`, `2 GiB`, or bytes. Every unit is a power of 1,024. */
struct error *size_parse(const char *text, uint64_t *out);
