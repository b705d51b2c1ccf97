/* What push logs and counts. A failure that lasts is logged when it starts, every ten minutes, and when it ends. */
#pragma once

#include "common/error.h"
#include "schema/model/model.h"

struct push_log {
    const char *url;
    uint64_t requests, sent; /* requests that were accepted, and the samples in them */
    uint64_t refused;        /* samples */
    bool has_gaps;
    int failure; /* 1 + the kind of the failure that was last logged, or 0 */
    int64_t failing_since, logged_at;
    uint64_t unlogged_samples; /* samples refused since the last line */
    struct window unlogged_window;
    int64_t refusal_logged_at;
};

void push_log_accepted(struct push_log *log, uint64_t samples);
void push_log_failure(struct push_log *log, int kind, const char *reason);
void push_log_refused(struct push_log *log, uint64_t samples, struct window slot, const char *reason);
#define UNSENT_EXPIRED "which has expired or been merged with what was sent"
void push_log_unsent(struct push_log *log, struct window window, const char *why);
/* Logs the refusals that have been held back. */
void push_log_flush(struct push_log *log);
