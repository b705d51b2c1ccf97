/* Times and durations as people write and read them. A time without a zone is local. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/error.h"

/* `30s`, `1h30m`, `1.5 hours`. */
struct error *duration_parse(const char *text, int64_t *out);

/*
 * A duration before now (`10m`, `2 hours ago`), `now`, `14:05`, `today`, `yesterday 14:05`, ISO 8601 or `@EPOCH`. A
 * local time that has come twice is refused, and one that the clocks skipped means the moment of their leap.
 */
struct error *time_parse(const char *text, int64_t now, int64_t *out);

/*
 * Both ends of a window; a NULL text leaves its end as it is. A window that starts at a time of day still to come
 * means yesterday's, so that `23:50` works just after midnight. After a date and a time, a later time of day is on that
 * date, as time_append_window writes it.
 */
struct error *time_parse_window(const char *since_text, const char *until_text, int64_t now, int64_t *since,
                                int64_t *until);

/* How many seconds the local clock was ahead of UTC. */
int time_utc_offset(int64_t time);
/* When that offset next changes after `since`. If it does not by `until`, the result is not before `until`. */
int64_t time_next_clock_change(int64_t since, int64_t until);
/* Whether the local clock shows the same at another time. The functions below then add the offset, as in `+02:00`. */
bool time_is_repeated(int64_t time);
int64_t time_round_up(int64_t time, int64_t unit);

/* `850us`, `12.3ms`, `4.56s`, `2m05s`, `3h20m`, `2d04h`. */
void duration_append(struct buffer *out, int64_t duration);
/* `2024-03-01 14:05:09`. */
void time_append(struct buffer *out, int64_t time);
/* `.250`: the fraction of a second in 0, 3, 6 or 9 digits, as many as it needs and at least `least_digits`. */
void time_append_fraction(struct buffer *out, int64_t time, unsigned least_digits);
/* `2024-03-01 14:05:09.250`, with that fraction. */
void time_append_exact(struct buffer *out, int64_t time, unsigned least_digits);
/* `14:05:09.250`. */
void time_append_clock(struct buffer *out, int64_t time);
/*
 * `2024-03-01 14:05:09 to 14:15:09`, with the second date if it differs. The ends are rounded outwards, to the
 * millisecond if the window is under a minute, so that the text selects all of the window.
 */
void time_append_window(struct buffer *out, int64_t since, int64_t until);
