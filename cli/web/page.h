/* The page: one file, with its style, its script and what that must know. page/setup.js describes the last. */
#pragma once

#include "cli/commands/invocation.h"

/* 128 random bits. */
struct secret {
    char text[33];
};

struct secret secret_new(void);

/* `answers` are the members of a JSON object, for a page with no server; or NULL. */
void page_append(struct buffer *out, const struct settings *given, bool is_first, const char *answers);
