/* Answers the page's questions about one subject, in JSON. */
#pragma once

#include "cli/commands/command.h"
#include "cli/render/screen.h"
#include "cli/web/topics.h"

struct inquiry {
    struct topic_state subject;
    int64_t now; /* set by the caller; questions with the same time see the same samples */
    const struct invocation *origin;
    struct string_pool texts;
    VECTOR(char *) words;
    struct screen screen;
    struct error *failure; /* from parsing the options, or from loading */
    struct buffer notes;   /* what was logged while loading */
};

/*
 * The option of that name, or NULL if the page may not set it. The page may not name a file: only the command line
 * does.
 */
const struct command_option *page_option(const char *name);

/*
 * Parses the settings, and loads the topic. Settings that the page may not set, or the topic does not take, are left
 * out.
 */
void inquiry_open(struct inquiry *inquiry, const struct topic *topic, const struct invocation *origin,
                  const struct settings *settings);
void inquiry_cleanup(struct inquiry *inquiry);
/*
 * Returns a JSON object with `notes`, and either what json_write_for_page writes, or `error` and `is_empty`. It is
 * valid until the next call. A topic with no `load` can be answered only once.
 */
const char *inquiry_answer(struct inquiry *inquiry, const struct topic *topic, const char *detail);
