/* Turns a symbol into the names that people read. */
#pragma once

#include <stdbool.h>

#include "common/name_parts.h"

/* The length without a version (`@GLIBC_2.2.5`) and without the suffixes of a compiler's copies (`.isra.0.cold`). */
size_t symbol_stem_length(const char *symbol);

static inline bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Takes a stem. One that is neither C++ nor Rust is its own name. */
void demangle(const char *symbol, struct name_parts *parts);
