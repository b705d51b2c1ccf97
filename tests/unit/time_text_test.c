#include "tests/unit/unit.h"

#include "common/time_text.h"

/* Central European time, spelled out so that no zone file is needed. Summer time began on 2024-03-31 at 02:00. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define MIDNIGHT (1709247600 * SECOND) /* 2024-03-01 00:00 there */
#define NOW (MIDNIGHT + 14 * HOUR + 20 * MINUTE)

static int64_t parsed(const char *text, int64_t now)
{
    int64_t time;
    assert_ok(time_parse(text, now, &time));
    return time;
}

TEST(times_are_read)
{
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {
        {"now", NOW},
        {"10m", NOW - 10 * MINUTE},
        {"-10min", NOW - 10 * MINUTE},
        {"1h30m", NOW - 90 * MINUTE},
        {"1.5h", NOW - 90 * MINUTE},
        {"250ms", NOW - 250 * MILLISECOND},
        {"2 hours ago", NOW - 2 * HOUR},
        {"1 week 2 days ago", NOW - 9 * DAY},
        {"14:05", NOW - 15 * MINUTE},
        {"9:05:07.25", MIDNIGHT + 9 * HOUR + 5 * MINUTE + 7250 * MILLISECOND},
        {"today", MIDNIGHT},
        {"yesterday", MIDNIGHT - DAY},
        {"yesterday 23:00", MIDNIGHT - HOUR},
        {"2024-02-29", MIDNIGHT - DAY},
        {"2024-03-01 14:20", NOW},
        {"2024-03-01T13:20:00Z", NOW},
        {"20240301T132000Z", NOW},
        {"2024-03-01T18:50:00+05:30", NOW},
        {"2024-03-01T05:20-08", NOW},
        {"2024-03-01 13:20:00 UTC", NOW},
        {"@1709247600", MIDNIGHT},
        {"@1709247600.000000001", MIDNIGHT + 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (parsed(cases[i].text, NOW) != cases[i].time)
            fail_msg("%s", cases[i].text);
}

TEST(days_follow_the_calendar_when_the_clocks_change)
{
    int64_t noon = parsed("2024-04-01 12:00", NOW);
    assert_int_equal(parsed("today", noon) - parsed("yesterday", noon), 23 * HOUR);
}

TEST(bad_times_are_refused)
{
    static const char *const texts[] = {
        "",      "10",   "m",          "10 parsecs", "10m ago x",  "1h30",          "25:00",
        "14:60", "14:5", "2023-02-29", "2024-13-01", "9999-01-01", "2024-03-01T",   "14:05+25",
        "@",     "@1x",  "1M",         "nowhere",    "999999999w", "@999999999999", "99999999999999999999s",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        int64_t time;
        scoped(error) struct error *error = time_parse(texts[i], NOW, &time);
        if (!error)
            fail_msg("%s", texts[i]);
    }
}

static void assert_window(const char *since_text, const char *until_text, int64_t now, int64_t since, int64_t until)
{
    int64_t parsed_since = 0, parsed_until = 0;
    assert_ok(time_parse_window(since_text, until_text, now, &parsed_since, &parsed_until));
    assert_int_equal(parsed_since, since);
    assert_int_equal(parsed_until, until);
}

TEST(a_window_that_would_start_later_today_is_yesterdays)
{
    int64_t now = MIDNIGHT + 10 * MINUTE;
    assert_window("23:50", NULL, now, MIDNIGHT - 10 * MINUTE, 0);
    assert_window("23:50", "23:55", now, MIDNIGHT - 10 * MINUTE, MIDNIGHT - 5 * MINUTE);
    assert_window("23:50", "00:05", now, MIDNIGHT - 10 * MINUTE, MIDNIGHT + 5 * MINUTE);
    assert_window("00:05", "00:30", now, MIDNIGHT + 5 * MINUTE, MIDNIGHT + 30 * MINUTE);
    assert_window("today 23:50", NULL, now, MIDNIGHT + DAY - 10 * MINUTE, 0);
}

TEST(a_backwards_window_is_refused)
{
    int64_t since, until;
    scoped(error) struct error *error = time_parse_window("5m", "10m", NOW, &since, &until);
    assert_non_null(error);
}

TEST(durations_are_written_and_read_back)
{
    static const struct {
        int64_t duration;
        const char *text;
    } cases[] = {
        {0, "0us"},
        {850 * MICROSECOND, "850us"},
        {999900, "1.0ms"},
        {12340 * MICROSECOND, "12.3ms"},
        {99990 * MICROSECOND, "100ms"},
        {4056 * MILLISECOND, "4.06s"},
        {59999 * MILLISECOND, "1m00s"},
        {125 * SECOND, "2m05s"},
        {200 * MINUTE, "3h20m"},
        {52 * HOUR, "2d04h"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scoped(vector) struct buffer text = {0};
        duration_append(&text, cases[i].duration);
        assert_string_equal(buffer_text(&text), cases[i].text);
        int64_t read;
        assert_ok(duration_parse(cases[i].text, &read));
        assert_true(llabs(read - cases[i].duration) <= cases[i].duration / 100);
    }
}

TEST(a_window_repeats_the_date_only_if_it_changes)
{
    scoped(vector) struct buffer text = {0};
    time_append_window(&text, MIDNIGHT, NOW);
    assert_string_equal(buffer_text(&text), "2024-03-01 00:00:00 to 14:20:00");
    text.count = 0;
    time_append_window(&text, MIDNIGHT - SECOND, NOW);
    assert_string_equal(buffer_text(&text), "2024-02-29 23:59:59 to 2024-03-01 14:20:00");
}

#define CLOCKS_GO_BACK (1729990800 * SECOND)    /* 2024-10-27, from 03:00 to 02:00 */
#define CLOCKS_GO_FORWARD (1711846800 * SECOND) /* 2024-03-31, from 02:00 to 03:00 */

static void assert_written(int64_t since, int64_t until, const char *expected)
{
    scoped(vector) struct buffer text = {0};
    time_append_window(&text, since, until);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(only_a_repeated_time_is_written_with_its_offset)
{
    assert_written(CLOCKS_GO_BACK - HOUR - SECOND, CLOCKS_GO_BACK - HOUR, "2024-10-27 01:59:59 to 02:00:00+02:00");
    assert_written(CLOCKS_GO_BACK - SECOND, CLOCKS_GO_BACK, "2024-10-27 02:59:59+02:00 to 02:00:00+01:00");
    assert_written(CLOCKS_GO_BACK + HOUR - SECOND, CLOCKS_GO_BACK + HOUR, "2024-10-27 02:59:59+01:00 to 03:00:00");
    assert_written(CLOCKS_GO_FORWARD - SECOND, CLOCKS_GO_FORWARD, "2024-03-31 01:59:59 to 03:00:00");
}

TEST(a_window_is_rounded_outwards)
{
    assert_written(NOW + 1500 * MICROSECOND, NOW + 250100 * MICROSECOND, "2024-03-01 14:20:00.001 to 14:20:00.251");
    assert_written(NOW + 1500 * MICROSECOND, NOW + MINUTE + 250100 * MICROSECOND, "2024-03-01 14:20:00 to 14:21:01");
    assert_written(NOW + 500 * MILLISECOND, NOW + HOUR, "2024-03-01 14:20:00.500 to 15:20:00");
}

TEST(every_window_reads_back_as_itself)
{
    static const int64_t changes[] = {CLOCKS_GO_BACK, CLOCKS_GO_FORWARD};
    static const int64_t lengths[] = {20 * MILLISECOND, 45 * MINUTE, HOUR, DAY};
    for (size_t i = 0; i < COUNT_OF(changes) * COUNT_OF(lengths); i++) {
        int64_t change = changes[i % 2], length = lengths[i / 2];
        for (int64_t since = change - 26 * HOUR; since < change + 3 * HOUR; since += 15 * MINUTE) {
            scoped(vector) struct buffer text = {0};
            time_append_window(&text, since, since + length);
            char *start = buffer_text(&text), *middle = strstr(start, " to ");
            *middle = 0;
            assert_window(start, middle + strlen(" to "), change + 30 * DAY, since, since + length);
        }
    }
}

TEST(a_time_that_came_twice_needs_its_offset)
{
    int64_t time;
    scoped(error) struct error *error = time_parse("02:30", CLOCKS_GO_BACK + HOUR, &time);
    assert_non_null(strstr(error->message, "+02:00 for the first, or +01:00 for the second"));
    assert_int_equal(parsed("02:30+01:00", CLOCKS_GO_BACK + HOUR), CLOCKS_GO_BACK + 30 * MINUTE);
    assert_int_equal(parsed("02:30", CLOCKS_GO_BACK + 10 * MINUTE), CLOCKS_GO_BACK - 30 * MINUTE);
}

TEST(a_skipped_time_is_the_leap)
{
    assert_int_equal(parsed("2024-03-31 02:30", NOW), CLOCKS_GO_FORWARD);
    assert_int_equal(time_next_clock_change(NOW, NOW + 365 * DAY), CLOCKS_GO_FORWARD);
    assert_int_equal(time_next_clock_change(CLOCKS_GO_FORWARD, NOW + 365 * DAY), CLOCKS_GO_BACK);
}

TEST(a_time_before_now_is_round)
{
    assert_int_equal(parsed("10m", NOW + 250100 * MICROSECOND), NOW - 10 * MINUTE);
    assert_int_equal(parsed("10s", NOW + 250100 * MICROSECOND), NOW - 9750 * MILLISECOND);
}

int main(void)
{
    setenv("TZ", ZONE, 1);
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read),
        cmocka_unit_test(days_follow_the_calendar_when_the_clocks_change),
        cmocka_unit_test(bad_times_are_refused),
        cmocka_unit_test(a_window_that_would_start_later_today_is_yesterdays),
        cmocka_unit_test(a_backwards_window_is_refused),
        cmocka_unit_test(durations_are_written_and_read_back),
        cmocka_unit_test(a_window_repeats_the_date_only_if_it_changes),
        cmocka_unit_test(only_a_repeated_time_is_written_with_its_offset),
        cmocka_unit_test(a_window_is_rounded_outwards),
        cmocka_unit_test(every_window_reads_back_as_itself),
        cmocka_unit_test(a_time_that_came_twice_needs_its_offset),
        cmocka_unit_test(a_skipped_time_is_the_leap),
        cmocka_unit_test(a_time_before_now_is_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
