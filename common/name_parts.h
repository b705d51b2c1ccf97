/* Splits a qualified name, in any language's spelling, into its name, its instance and its namespace. */
#pragma once

#include "common/buffer.h"

enum {
    SYMBOL_LENGTH_MAX = 8192 /* a longer symbol is cut, and a longer instance is left out */
};

/* In place of inlined calls that the table of an unknown version of Go has. */
#define UNKNOWN_GO_CALL "[inlined Go call]"

/* Reusable: each split overwrites it. */
struct name_parts {
    struct buffer name;      /* qualified, without parameters or template arguments */
    struct buffer instance;  /* with them; may be empty, or equal the name */
    size_t namespace_length; /* the namespace is a prefix of the name */
};

void name_parts_cleanup(struct name_parts *parts);

/* `net/http.(*conn).serve`, whose namespace is its package. */
void name_split_go(const char *symbol, struct name_parts *parts);
/* A name that debug information spells out scope by scope: `app::Grid<int>::fill`. */
void name_split_scopes(const char *text, struct name_parts *parts);
/* A name from another profiler's file, whose language only its spelling tells. */
void name_split_foreign(const char *text, struct name_parts *parts);

/* For those who build the parts piece by piece. */
void name_parts_clear(struct name_parts *parts);
void name_append(struct buffer *out, const char *text);
void name_parts_start_scope(struct name_parts *parts);
void name_parts_split_instance(struct name_parts *parts);
