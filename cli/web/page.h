/*
 * The page is one file, with its style, its script, and the data that the script needs. page/setup.js describes that
 * data.
 */
#pragma once

#include "cli/commands/invocation.h"

/* 128 random bits. */
struct secret {
    char text[33];
};

struct secret secret_new(void);

/* For a saved page, `answers` holds the members of a JSON object. For a page that asks a server, it is NULL. */
void page_append(struct buffer *out, const struct settings *given, bool is_first, const char *answers);
