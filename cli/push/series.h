/* What Pyroscope and Parca share: a series has labels and a gzipped pprof profile, numbered alike. */
#pragma once

#include "cli/push/stores.h"

/* Gives each key one value and a name that Prometheus' rules allow, and drops those that must not become series. */
struct label_editor series_editor(const struct payload *payload);
/* The text with `_` for each byte that such a name cannot have. It lives in the pool. */
const char *series_name(const char *text, struct string_pool *texts);

/* Writes field 1. */
void series_put_label(struct buffer *out, const char *name, const char *text);
/* Writes field 2. */
void series_put_profile(struct message *out, const struct payload *payload);

/*
 * A shallow copy of the profile, with its time moved by under a millisecond. The shift depends on the rows. Pyroscope
 * keeps only one of a series' profiles that have the same time, so it then drops a request that is sent twice, but
 * keeps the different parts of one slot.
 */
struct profile with_own_time(const struct payload *payload);
