/* Times and durations as people write and read them. A time without a zone is local. */
#pragma once

#include "common/buffer.h"
#include "common/clock.h"
#include "common/error.h"

/* `30s`, `1h30m`, `1.5 hours`. */
struct error *duration_parse(const char *text, int64_t *out);

/* A duration before now (`10m`, `2 hours ago`), `now`, `14:05`, `today`, `yesterday 14:05`, ISO 8601 or `@EPOCH`. */
struct error *time_parse(const char *text, int64_t now, int64_t *out);

/*
 * Both ends of a window; a NULL text leaves its end as it is. A window that starts at a time of day still to come
 * means yesterday's, so that `23:50` works just after midnight.
 */
struct error *time_parse_window(const char *since_text, const char *until_text, int64_t now, int64_t *since,
                                int64_t *until);

/* `850us`, `12.3ms`, `4.56s`, `2m05s`, `3h20m`, `2d04h`. */
void duration_append(struct buffer *out, int64_t duration);
/* `2024-03-01 14:05:09`. */
void time_append(struct buffer *out, int64_t time);
/* `14:05:09.250`. */
void time_append_clock(struct buffer *out, int64_t time);
/* `2024-03-01 14:05:09 to 14:15:09`, with the second date if it differs. */
void time_append_window(struct buffer *out, int64_t since, int64_t until);
