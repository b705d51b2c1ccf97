/* Answers the page's questions about one subject, in JSON. */
#pragma once

#include "cli/commands/command.h"
#include "cli/render/screen.h"
#include "cli/web/topics.h"

struct inquiry {
    struct subject subject;
    int64_t now; /* set by the caller. Questions with the same one are about the same samples of a live database */
    const struct invocation *origin;
    struct string_pool texts;
    VECTOR(char *) words;
    struct screen screen;
    struct error *failure; /* of the options, or of loading */
    struct buffer notes;   /* of loading */
};

/* NULL unless the page may set an option of that name. It may not name a file: those of the origin hold. */
const struct command_option *page_option(const char *name);

/* The settings are of such options. Those that the topic does not take are left out. */
void inquiry_open(struct inquiry *inquiry, const struct topic *topic, const struct invocation *origin,
                  const struct settings *settings);
void inquiry_cleanup(struct inquiry *inquiry);
/*
 * An object with `notes`, and either what json_write_for_page writes, or `error` and `is_empty`. It is valid until the
 * next call. A topic with no `load` takes one call.
 */
const char *inquiry_answer(struct inquiry *inquiry, const struct topic *topic, const char *detail);
