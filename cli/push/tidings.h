/* What the operator hears. A trouble that lasts gets a line when it starts and one when it ends. */
#pragma once

#include "common/error.h"
#include "schema/model/model.h"

struct tidings {
    const char *url;
    uint64_t requests, sent; /* taken, and the samples in them */
    bool has_gaps;
    int trouble; /* 1 + the kind last told of, or 0 */
    int64_t troubled_since, told;
    uint64_t untold; /* samples refused since the last line */
    struct window untold_window;
    int64_t refusal_told;
};

void tell_taken(struct tidings *tidings, uint64_t samples);
void tell_trouble(struct tidings *tidings, int kind, const char *reason);
void tell_refused(struct tidings *tidings, uint64_t samples, struct window slot, const char *reason);
void tell_expired(struct tidings *tidings, struct window window);
/* Tells of the refusals that have been held back. */
void tidings_flush(struct tidings *tidings);
