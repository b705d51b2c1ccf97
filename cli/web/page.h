/*
 * The page is one file, with its style, its script, and the data that the script needs. page/setup.js describes that
 * data.
 */
#pragma once

#include "cli/web/contents.h"

/* 128 random bits. */
struct secret {
    char text[33];
};

struct secret secret_new(void);

struct page_setup {
    const struct settings *given;
    const struct contents *contents;
    bool is_first;       /* the server has begun on its flame graph */
    const char *answers; /* for a saved page, the members of a JSON object; NULL for one that asks a server */
};

void page_append(struct buffer *out, const struct page_setup *setup);
/* Appends `["first", "second"]` to a JSON array. */
void json_append_pair(struct buffer *out, const char *first, const char *second);
