/* Turns a symbol into the names that people read. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

enum {
    SYMBOL_LENGTH_MAX = 8192 /* a longer symbol is cut, and a longer instance is left out */
};

/* Reusable: each split overwrites it. */
struct name_parts {
    struct buffer name;      /* qualified, without parameters or template arguments */
    struct buffer instance;  /* with them; may be empty, or equal the name */
    size_t namespace_length; /* the namespace is a prefix of the name */
};

void name_parts_cleanup(struct name_parts *parts);

/* The length without a version (`@GLIBC_2.2.5`) and without the suffixes of a compiler's copies (`.isra.0.cold`). */
size_t symbol_stem_length(const char *symbol);

static inline bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Takes a stem. One that is neither C++ nor Rust is its own name. */
void demangle(const char *symbol, struct name_parts *parts);
/* `net/http.(*conn).serve`, whose namespace is its package. */
void demangle_go(const char *symbol, struct name_parts *parts);
/* A name that debug information spells out scope by scope: `app::Grid<int>::fill`. */
void demangle_spelled(const char *text, struct name_parts *parts);
