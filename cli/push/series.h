/* What Pyroscope and Parca share: a series has labels and a gzipped pprof profile, numbered alike. */
#pragma once

#include "cli/push/stores.h"

/* Writes field 1, unless there is neither text nor a number. */
void series_put_label(struct buffer *out, const char *name, const char *text, uint32_t number);
/* Writes field 2. */
void series_put_profile(struct message *out, const struct payload *payload);

/*
 * A shallow copy of the profile, later by under a millisecond that depends on the rows. Pyroscope drops all but one of
 * a series' profiles that have the same time: a repeat should go that way, and the other parts of a slot must not.
 */
struct profile with_own_time(const struct payload *payload);
