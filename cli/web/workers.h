/*
 * Each subject is read in a process of its own. So a question that nobody waits for any more can be stopped at once,
 * and all its memory goes back. A process that has loaded a tree stays for a while, to answer zooms.
 */
#pragma once

#include <event2/http.h>

#include "cli/web/topics.h"

struct question {
    const struct topic *topic;
    struct settings settings;
    const char *detail;
    int64_t now; /* as in an inquiry */
};

struct workers *workers_new(struct event_base *events, const struct invocation *origin);
void workers_free(struct workers *workers);
DEFINE_CLEANUP(workers, struct workers *, workers_free)

/* Starts to load what is about to be asked. */
void workers_prepare(struct workers *workers, const struct question *question);
/* Replies, now or later. */
void workers_answer(struct workers *workers, const struct question *question, struct evhttp_request *http);
