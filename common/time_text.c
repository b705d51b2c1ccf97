#include "common/time_text.h"

#include <ctype.h>
#include <stdbool.h>
#include <strings.h>

static const struct {
    const char *names[5];
    int64_t length;
} units[] = {
    {{"us", "usec"}, MICROSECOND},
    {{"ms", "msec"}, MILLISECOND},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
    {{"h", "hr", "hrs", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
    {{"w", "week", "weeks"}, 7 * DAY},
};

/* Each scan_ function moves *at past what it accepts. */
static bool scan_word(const char **at, const char *word)
{
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " ");
}

static bool scan_digits(const char **at, int fewest, int most, int *out)
{
    int count = 0;
    for (*out = 0; count < most && isdigit((unsigned char)**at); count++)
        *out = *out * 10 + *(*at)++ - '0';
    return count >= fewest;
}

/* An optional `.25`, in billionths. */
static int64_t scan_fraction(const char **at)
{
    int64_t fraction = 0, place = SECOND;
    if (**at == '.' && isdigit((unsigned char)(*at)[1]))
        for ((*at)++; isdigit((unsigned char)**at); (*at)++)
            fraction += (**at - '0') * (place /= 10);
    return fraction;
}

/* A decimal number, in billionths. */
static bool scan_number(const char **at, int64_t *out)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    long long whole = strtoll(*at, &end, 10);
    *at = end;
    return !__builtin_mul_overflow(whole, SECOND, out) && !__builtin_add_overflow(*out, scan_fraction(at), out);
}

static int64_t scan_unit(const char **at)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++) {
            const char *name = units[i].names[j];
            size_t length = strlen(name);
            if (!strncmp(*at, name, length) && !isalpha((unsigned char)(*at)[length])) {
                *at += length;
                return units[i].length;
            }
        }
    }
    return 0;
}

static bool scan_duration(const char **at, int64_t *out)
{
    __int128 sum = 0;
    do {
        int64_t number;
        if (!scan_number(at, &number))
            return false;
        skip_spaces(at);
        int64_t unit = scan_unit(at);
        sum += (__int128)number * unit / SECOND;
        if (!unit || sum > INT64_MAX)
            return false;
        skip_spaces(at);
    } while (isdigit((unsigned char)**at));
    *out = (int64_t)sum;
    return true;
}

struct error *duration_parse(const char *text, int64_t *out)
{
    const char *at = text;
    if (!scan_duration(&at, out) || *at)
        return error_new("'%s' is not a duration; write it like 30s, 10m or 1h30m", text);
    return NULL;
}

static struct tm local_time(int64_t time)
{
    struct tm fields = {0};
    localtime_r(&(time_t){time / SECOND}, &fields);
    return fields;
}

static bool scan_date(const char **at, struct tm *date)
{
    if (!scan_digits(at, 4, 4, &date->tm_year))
        return false;
    bool dashes = scan_word(at, "-");
    if (!scan_digits(at, 2, 2, &date->tm_mon) || scan_word(at, "-") != dashes || !scan_digits(at, 2, 2, &date->tm_mday))
        return false;
    date->tm_year -= 1900;
    date->tm_mon -= 1;
    struct tm normal = *date;
    timegm(&normal);
    return normal.tm_mon == date->tm_mon && normal.tm_mday == date->tm_mday;
}

/* Only after a date may the colons be left out: a bare `1405` could be anything. */
static bool scan_clock(const char **at, bool after_date, struct tm *clock, int64_t *fraction)
{
    if (!scan_digits(at, 1, 2, &clock->tm_hour) || !(scan_word(at, ":") || after_date) ||
        !scan_digits(at, 2, 2, &clock->tm_min))
        return false;
    if (scan_word(at, ":") || (after_date && isdigit((unsigned char)**at))) {
        if (!scan_digits(at, 2, 2, &clock->tm_sec))
            return false;
        *fraction = scan_fraction(at);
    }
    return clock->tm_hour < 24 && clock->tm_min < 60 && clock->tm_sec <= 60;
}

/* In seconds east of Greenwich. */
static bool scan_zone(const char **at, int *offset)
{
    int hours = 0, minutes = 0;
    bool west = scan_word(at, "-");
    if (!west && !scan_word(at, "+"))
        return scan_word(at, "Z") || scan_word(at, "UTC");
    if (!scan_digits(at, 2, 2, &hours) || ((scan_word(at, ":") || **at) && !scan_digits(at, 2, 2, &minutes)))
        return false;
    *offset = (west ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

/* A time of day with no day named falls `days_back` before today. */
static bool parse_calendar(const char *at, int64_t now, int days_back, int64_t *out)
{
    struct tm today = local_time(now), time = {.tm_isdst = -1};
    const char *after_date = at;
    bool has_date = scan_date(&after_date, &time), has_day = true;
    if (has_date) {
        at = after_date;
    } else {
        bool yesterday = scan_word(&at, "yesterday");
        has_day = yesterday || scan_word(&at, "today");
        time.tm_year = today.tm_year;
        time.tm_mon = today.tm_mon;
        time.tm_mday = today.tm_mday - (has_day ? yesterday : days_back);
    }
    int64_t fraction = 0;
    bool has_clock = !has_day || scan_word(&at, "T") || scan_word(&at, " ");
    if (has_clock && !scan_clock(&at, has_date, &time, &fraction))
        return false;
    skip_spaces(&at);
    int offset = 0;
    bool has_zone = *at;
    if (has_zone && (!scan_zone(&at, &offset) || *at))
        return false;
    time_t seconds = has_zone ? timegm(&time) - offset : mktime(&time);
    return !__builtin_mul_overflow(seconds, SECOND, out) && !__builtin_add_overflow(*out, fraction, out);
}

static bool parse_relative(const char *at, int64_t now, int64_t *out)
{
    int64_t duration = 0;
    if (!scan_word(&at, "now")) {
        scan_word(&at, "-");
        if (!scan_duration(&at, &duration))
            return false;
        scan_word(&at, "ago");
    }
    *out = now - duration;
    return !*at;
}

static bool parse_epoch(const char *at, int64_t *out)
{
    return scan_word(&at, "@") && scan_number(&at, out) && !*at;
}

struct error *time_parse(const char *text, int64_t now, int64_t *out)
{
    if (parse_epoch(text, out) || parse_relative(text, now, out) || parse_calendar(text, now, 0, out))
        return NULL;
    return error_new("'%s' is not a time; write it like 10m, '2 hours ago', 14:05, yesterday, 2024-03-01T14:05 or "
                     "@1709301900",
                     text);
}

struct error *time_parse_window(const char *since_text, const char *until_text, int64_t now, int64_t *since,
                                int64_t *until)
{
    if (since_text)
        TRY(time_parse(since_text, now, since));
    if (until_text)
        TRY(time_parse(until_text, now, until));
    int64_t earlier;
    if (since_text && *since > now && parse_calendar(since_text, now, 1, &earlier) && earlier < *since) {
        *since = earlier;
        if (until_text && parse_calendar(until_text, now, 1, &earlier) && earlier > *since)
            *until = earlier;
    }
    if (since_text && until_text && *since >= *until)
        return error_new("the window from '%s' to '%s' ends before it starts; give the earlier time first", since_text,
                         until_text);
    return NULL;
}

/* The first row that a duration is below, once rounded, writes it as `major`, `between`, `minor`, `after`. */
static const struct {
    int64_t below, step;
    unsigned steps_in_major, minor_digits;
    const char *between, *after;
} scales[] = {
    {MILLISECOND, MICROSECOND, 1, 0, "", "us"},
    {100 * MILLISECOND, MILLISECOND / 10, 10, 1, ".", "ms"},
    {SECOND, MILLISECOND, 1, 0, "", "ms"},
    {MINUTE, SECOND / 100, 100, 2, ".", "s"},
    {HOUR, SECOND, 60, 2, "m", "s"},
    {DAY, MINUTE, 60, 2, "h", "m"},
    {INT64_MAX, HOUR, 24, 2, "d", "h"},
};

void duration_append(struct buffer *out, int64_t duration)
{
    uint64_t size = duration < 0 ? -(uint64_t)duration : (uint64_t)duration;
    size_t i = 0;
    while (i + 1 < COUNT_OF(scales) && size + (uint64_t)scales[i].step / 2 >= (uint64_t)scales[i].below)
        i++;
    uint64_t steps = (size + (uint64_t)scales[i].step / 2) / (uint64_t)scales[i].step;
    if (duration < 0)
        buffer_put(out, "-");
    buffer_decimal(out, steps / scales[i].steps_in_major, 1);
    buffer_put(out, scales[i].between);
    buffer_decimal(out, steps % scales[i].steps_in_major, scales[i].minor_digits);
    buffer_put(out, scales[i].after);
}

static void append_formatted(struct buffer *out, const char *format, struct tm time)
{
    char text[64];
    buffer_append(out, text, strftime(text, sizeof(text), format, &time));
}

void time_append(struct buffer *out, int64_t time)
{
    append_formatted(out, "%F %T", local_time(time));
}

void time_append_clock(struct buffer *out, int64_t time)
{
    append_formatted(out, "%T.", local_time(time));
    buffer_decimal(out, (uint64_t)time % SECOND / MILLISECOND, 3);
}

void time_append_window(struct buffer *out, int64_t since, int64_t until)
{
    struct tm start = local_time(since), end = local_time(until);
    time_append(out, since);
    append_formatted(out, start.tm_year == end.tm_year && start.tm_yday == end.tm_yday ? " to %T" : " to %F %T", end);
}
