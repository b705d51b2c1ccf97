#include "common/settings_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/buffer.h"
#include "common/memory.h"

static struct error *note(void *seen, const char *name, const char *value)
{
    if (!strcmp(name, "bad"))
        return error_new("refused");
    buffer_printf(seen, "<%s|%s>", name, value);
    return NULL;
}

static void check_file(FILE *file, const char *expected)
{
    scoped(vector) struct buffer seen = {0};
    scoped(error) struct error *error = settings_file_read(file, "f", note, &seen);
    buffer_put(&seen, error ? error->message : "");
    assert_string_equal(buffer_text(&seen), expected);
    fclose(file);
}

static void check(const char *text, const char *expected)
{
    check_file(fmemopen((char *)text, strlen(text), "r"), expected);
}

static void test_forms_of_a_line(void **state)
{
    (void)state;
    check("\xef\xbb\xbf# note\n; note\n\n[part]\n  a = b c \r\nd=\ne: f", "<a|b c><d|><e|f>");
    check("url = http://h:1/?a=b;c#d ; note\n", "<url|http://h:1/?a=b;c#d>");
}

static void test_comments_and_quotes_are_no_part_of_a_value(void **state)
{
    (void)state;
    check("db = x.db  # moved; it's big\na = 49\t#lower\nb = # none\n", "<db|x.db><a|49><b|>");
    check("a = \"x #1.db\" # moved\nb = ' ; '\nc = it's\nd = \"\"", "<a|x #1.db><b| ; ><c|it's><d|>");
    check("a = \"x.db\n", "f, line 1: a value that starts with a quote must end with one");
    check("a = 'x' y\n", "f, line 1: a value that starts with a quote must end with one");
}

static void test_a_long_value_is_whole(void **state)
{
    (void)state;
    scoped(memory) char *text = xasprintf("a = %09000d\n", 1), *expected = xasprintf("<a|%09000d>", 1);
    check(text, expected);
}

static void test_the_first_mistake_ends_it(void **state)
{
    (void)state;
    check("a = 1\n\nb\nc = 2\n", "<a|1>f, line 3: expected `name = value`");
    check("# note\ra = 1\r", "f, line 1: its lines end with a carriage return alone; save it with Unix line endings");
    check("bad = 1\nc = 2\n", "f, line 1: refused");
    check_file(fopen("/", "re"), "cannot read f: Is a directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_forms_of_a_line),
        cmocka_unit_test(test_comments_and_quotes_are_no_part_of_a_value),
        cmocka_unit_test(test_a_long_value_is_whole),
        cmocka_unit_test(test_the_first_mistake_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
