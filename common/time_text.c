#include "common/time_text.h"

#include <ctype.h>
#include <stdbool.h>
#include <strings.h>

#define SECONDS_IN_DAY (DAY / SECOND)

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

static int offset_at(time_t seconds)
{
    struct tm fields = {0};
    localtime_r(&seconds, &fields);
    return (int)fields.tm_gmtoff;
}

int time_utc_offset(int64_t time)
{
    return offset_at(time / SECOND);
}

/* The first second with the later one's offset. The two must have different offsets. */
static time_t find_clock_change(time_t before, time_t after)
{
    for (int offset = offset_at(before); after - before > 1;) {
        time_t middle = before + (after - before) / 2;
        *(offset_at(middle) == offset ? &before : &after) = middle;
    }
    return after;
}

int64_t time_next_clock_change(int64_t since, int64_t until)
{
    int offset = time_utc_offset(since);
    for (time_t day = since / SECOND; day < until / SECOND; day += SECONDS_IN_DAY)
        if (offset_at(day + SECONDS_IN_DAY) != offset)
            return find_clock_change(day, day + SECONDS_IN_DAY) * SECOND;
    return until;
}

/* When the local clock shows one time. The two differ only in the stretch that repeats as clocks go back. */
struct occurrences {
    time_t first, last;
};

/* `shown` is the clock's time, counted as if in UTC. A time that the clock skips occurs at the leap. */
static struct occurrences occurrences_of(time_t shown)
{
    int before = offset_at(shown - SECONDS_IN_DAY), after = offset_at(shown + SECONDS_IN_DAY);
    time_t early = shown - before, late = shown - after;
    if (before == after)
        return (struct occurrences){early, early};
    bool is_early = offset_at(early) == before, is_late = offset_at(late) == after;
    if (is_early || is_late)
        return (struct occurrences){is_early ? early : late, is_late ? late : early};
    time_t leap = find_clock_change(late, early);
    return (struct occurrences){leap, leap};
}

bool time_is_repeated(int64_t time)
{
    struct occurrences occurrences = occurrences_of(time / SECOND + time_utc_offset(time));
    return occurrences.first != occurrences.last;
}

static void append_offset(struct buffer *out, int offset)
{
    int size = abs(offset);
    buffer_printf(out, "%c%02d:%02d", offset < 0 ? '-' : '+', size / 3600, size / 60 % 60);
    if (size % 60)
        buffer_printf(out, ":%02d", size % 60);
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
    int hours = 0, minutes = 0, seconds = 0;
    bool west = scan_word(at, "-");
    if (!west && !scan_word(at, "+"))
        return scan_word(at, "Z") || scan_word(at, "UTC");
    if (!scan_digits(at, 2, 2, &hours) || ((scan_word(at, ":") || **at) && !scan_digits(at, 2, 2, &minutes)))
        return false;
    if (scan_word(at, ":") && !scan_digits(at, 2, 2, &seconds))
        return false;
    *offset = (west ? -1 : 1) * ((hours * 60 + minutes) * 60 + seconds);
    return hours < 24 && minutes < 60 && seconds < 60;
}

/* What a text says. */
struct reading {
    int64_t time;
    int64_t repeat; /* how much later the clock showed the same again, or 0 */
    bool has_date_and_clock;
};

/* A time of day with no day named falls `days_back` before the day of `now`. */
static bool parse_calendar(const char *at, int64_t now, int days_back, struct reading *out)
{
    struct tm today = local_time(now), time = {0};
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
    time_t shown = timegm(&time);
    struct occurrences when = has_zone ? (struct occurrences){shown - offset, shown - offset} : occurrences_of(shown);
    *out = (struct reading){0, has_clock ? (when.last - when.first) * SECOND : 0, has_date && has_clock};
    return !__builtin_mul_overflow(when.first, SECOND, &out->time) &&
           !__builtin_add_overflow(out->time, fraction, &out->time);
}

static int64_t round_down(int64_t time, int64_t unit)
{
    return time - time % unit;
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
    /* A round time is one that a heading can give exactly. */
    *out = duration ? round_down(now - duration, duration < MINUTE || duration % SECOND ? MILLISECOND : SECOND) : now;
    return !*at;
}

static bool parse_epoch(const char *at, int64_t *out)
{
    return scan_word(&at, "@") && scan_number(&at, out) && !*at;
}

static struct error *read_time(const char *text, int64_t now, struct reading *out)
{
    *out = (struct reading){0};
    if (parse_epoch(text, &out->time) || parse_relative(text, now, &out->time) || parse_calendar(text, now, 0, out))
        return NULL;
    return error_new("'%s' is not a time; write it like 10m, '2 hours ago', 14:05, yesterday, 2024-03-01T14:05 or "
                     "@1709301900, or name an event such as deploy or mark:TEXT",
                     text);
}

/* Refuses a time that has come twice by now. */
static struct error *settle(const char *text, struct reading reading, int64_t now, int64_t *out)
{
    *out = reading.time;
    if (!reading.repeat || reading.time > now - reading.repeat)
        return NULL;
    scoped(vector) struct buffer first = {0}, second = {0};
    append_offset(&first, time_utc_offset(reading.time));
    append_offset(&second, time_utc_offset(reading.time + reading.repeat));
    return error_new("'%s' came twice, as the clocks went back; end it with %s for the first, or %s for the second",
                     text, buffer_text(&first), buffer_text(&second));
}

struct error *time_parse(const char *text, int64_t now, int64_t *out)
{
    struct reading reading;
    TRY(read_time(text, now, &reading));
    return settle(text, reading, now, out);
}

static bool is_time_of_day(const char *text)
{
    return scan_clock(&text, false, &(struct tm){0}, &(int64_t){0});
}

struct error *time_parse_window(const char *since_text, const char *until_text, int64_t now, int64_t *since,
                                int64_t *until)
{
    struct reading start = {0}, end = {0}, other;
    if (since_text)
        TRY(read_time(since_text, now, &start));
    if (until_text)
        TRY(read_time(until_text, now, &end));
    if (since_text && start.time > now && parse_calendar(since_text, now, 1, &other) && other.time < start.time) {
        start = other;
        if (until_text && parse_calendar(until_text, now, 1, &other) && other.time > start.time - other.repeat)
            end = other;
    }
    if (start.has_date_and_clock && until_text && is_time_of_day(until_text) &&
        parse_calendar(until_text, start.time, 0, &other) && other.time > start.time - other.repeat)
        end = other;
    if (since_text)
        TRY(settle(since_text, start, now, since));
    if (until_text)
        TRY(settle(until_text, end, now, until));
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

/* Writes at least `digits` of the second's fraction, and more if it has them. */
static void append_time(struct buffer *out, const char *format, int64_t time, unsigned digits)
{
    /* Rows mostly share their second, and looking it up in the time zone takes longer than the rest of a row. */
    static _Thread_local struct {
        const char *format;
        int64_t second;
        char text[64];
        bool is_repeated;
    } last;
    if (last.format != format || last.second != time / SECOND) {
        struct tm fields = local_time(time);
        last = (typeof(last)){format, time / SECOND, .is_repeated = time_is_repeated(time)};
        strftime(last.text, sizeof(last.text), format, &fields);
    }
    buffer_put(out, last.text);
    time_append_fraction(out, time, digits);
    if (last.is_repeated)
        append_offset(out, time_utc_offset(time));
}

void time_append_fraction(struct buffer *out, int64_t time, unsigned least_digits)
{
    uint64_t fraction = (uint64_t)time % SECOND;
    unsigned digits = 9;
    for (; digits > least_digits && fraction % 1000 == 0; digits -= 3)
        fraction /= 1000;
    if (!digits)
        return;
    buffer_put(out, ".");
    buffer_decimal(out, fraction, digits);
}

void time_append(struct buffer *out, int64_t time)
{
    append_time(out, "%F %T", round_down(time, SECOND), 0);
}

void time_append_exact(struct buffer *out, int64_t time, unsigned least_digits)
{
    append_time(out, "%F %T", time, least_digits);
}

void time_append_clock(struct buffer *out, int64_t time)
{
    append_time(out, "%T", round_down(time, MILLISECOND), 3);
}

int64_t time_round_up(int64_t time, int64_t unit)
{
    return time % unit > 0 && time < INT64_MAX - unit ? round_down(time, unit) + unit : time;
}

void time_append_window(struct buffer *out, int64_t since, int64_t until)
{
    /* An end that is a whole millisecond was asked for, and stays as it is. */
    int64_t unit = (uint64_t)until - (uint64_t)since < MINUTE ? MILLISECOND : SECOND;
    since = since % MILLISECOND ? round_down(since, unit) : since;
    until = until % MILLISECOND ? time_round_up(until, unit) : until;
    struct tm start = local_time(since), end = local_time(until);
    time_append_exact(out, since, 0);
    append_time(out, start.tm_year == end.tm_year && start.tm_yday == end.tm_yday ? " to %T" : " to %F %T", until, 0);
}
