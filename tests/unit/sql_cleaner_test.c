#include "daemon/runtimes/sql_cleaner.h"

#include "common/text.h"
#include "tests/unit/unit.h"

struct example {
    const char *text, *label; /* The label is "" if there is none. */
};

static const char *clean(const char *text, size_t size, bool is_cut, struct buffer *out)
{
    bool has_label = sql_clean(reader_of(text, size), is_cut, out);
    assert_int_equal(has_label, out->count != 0);
    return buffer_text(out);
}

#define CHECK(is_cut, ...) check((struct example[]){__VA_ARGS__, {0}}, is_cut)
static void check(const struct example *example, bool is_cut)
{
    scoped(vector) struct buffer out = {0};
    for (; example->text; example++)
        assert_string_equal(clean(example->text, strlen(example->text), is_cut, &out), example->label);
}

TEST(constants_are_replaced)
{
    CHECK(false, {"SELECT 'it''s', E'a\\'b\\\\', n'x', B'01', x'fF', ''", "SELECT ?, ?, ?, ?, ?, ?"},
          {"SELECT U&'d!0061t' UESCAPE '!', U&\"d\\0061t\"", "SELECT ? UESCAPE ?, U&\"d\\0061t\""},
          {"SELECT $$a'b$$, $x$ $$ $y$ $X$ $y$x$, a$x$, $12", "SELECT ?, ?, a$x$, ?"},
          {"SELECT E'a' -- it's\n 'b\\'c' AS d", "SELECT ? AS d"},
          {"SELECT 1, 1., .5, 1.5e-7, 1E+5, 0x1F, 0o7, 0b1, 1_000, t1.c2", "SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, t1.c2"},
          {"SELECT -1, a + -2, a -3, (a)-4, a=-.5, -b", "SELECT ?, a + ?, a -?, (a)-?, a=?, -b"},
          {"UPDATE t SET a = NULL, b = true WHERE c IS NOT NULL", "UPDATE t SET a = ?, b = ? WHERE c IS NOT NULL"},
          {"SELECT date'2020-01-01', '\\d+'::text", "SELECT date?, ?::text"},
          {"SELECT \"it's \"\"--\"\"\", größe, '秘密' FROM 表", "SELECT \"it's \"\"--\"\"\", größe, ? FROM 表"},
          {"DO $b$ BEGIN PERFORM 'x'; END $b$", "DO ?"}, {"ALTER ROLE r PASSWORD 'x'", "ALTER ROLE r PASSWORD ?"},
          {"COPY t FROM PROGRAM 'x'", "COPY t FROM PROGRAM ?"});
}

TEST(a_setting_is_a_constant_without_quotes)
{
    CHECK(false, {"SET app.key = word; SELECT a = b", "SET app.key = ?; SELECT a = b"},
          {"set local app.key to \"word\", more", "set local app.key to ?, ?"},
          {"ALTER ROLE r SET app.key TO word", "ALTER ROLE r SET app.key TO ?"},
          {"CREATE TABLE t (a int) WITH (key = word, b = c)", "CREATE TABLE t (a int) WITH (key = ?, b = ?)"},
          {"UPDATE t SET a = b", "UPDATE t SET a = b"});
}

TEST(the_commands_of_version_19_are_known)
{
    CHECK(false, {"REPACK t USING INDEX i", "REPACK t USING INDEX i"}, {"WAIT FOR LSN '0/306EE20'", "WAIT FOR LSN ?"});
}

TEST(comments_and_space_go)
{
    CHECK(false, {" /* a /* 'b */ c */\n\tSELECT/**/a--'x\r, f( b ,c ) ;; -- d", "SELECT a, f(b, c)"},
          {"SELECT a+/*/ x */b, c<--x\nd, 1e--x\n", "SELECT a+ b, c< d, ?"}, {"(SELECT a,b)", "(SELECT a, b)"},
          {"SELECT a ,b", "SELECT a, b"});
}

TEST(the_length_of_a_list_does_not_show)
{
    CHECK(false, {"SELECT f(1, 2) WHERE a IN (1,-2, 'c', NULL, $1)", "SELECT f(?, ?) WHERE a IN (?)"},
          {"SELECT a IN (b, c), (a, b) IN ((1, 2), (3, 4))", "SELECT a IN (b, c), (a, b) IN ((?, ?))"},
          {"SELECT ARRAY[[1, 2], [3, 4]], ARRAY['a'::uuid, 'b'::uuid]", "SELECT ARRAY[[?]], ARRAY[?::uuid]"},
          {"INSERT INTO t VALUES (1, 'a'), (DEFAULT, f(2)) RETURNING a, (b)",
           "INSERT INTO t VALUES (?, ?) RETURNING a, (b)"},
          {"SELECT * FROM (VALUES(1),(2)) v, u", "SELECT * FROM (VALUES(?)) v, u"},
          {"BEGIN; VALUES (1), (2); VALUES (3); END; END;", "BEGIN; VALUES (?); END"});
}

TEST(what_can_be_read_in_two_ways_is_left_out)
{
    CHECK(false, {"SELECT a, 'b\\', c, ' d --'", "SELECT a ..."}, {"SELECT 'b\\\\', c", "SELECT ?, c"},
          {"SELECT a + 1e'\\' b '", "SELECT a + ..."}, {"SELECT 1a$$ b $$", "SELECT ..."});
}

TEST(what_is_not_sql_has_no_label)
{
    CHECK(false, {"", ""}, {" ; -- a", ""}, {"word", ""}, {"'a'", ""}, {"()", ""}, {"SELECT 'O'Brien'", ""},
          {"SELECT /* a", ""}, {"SELECT $a$ b $A$", ""}, {"SELECT \"a", ""}, {"SELECT (a", ""}, {"SELECT a)", ""},
          {"SELECT (a]", ""}, {"SELECT {a}", ""}, {"COPY t FROM STDIN;\nword\t1\n", ""});
}

TEST(a_cut_is_marked)
{
    CHECK(true, {"SELECT a, 'b", "SELECT a ..."}, {"SELECT a /* b", "SELECT a ..."}, {"SELECT a, $ta", "SELECT a ..."},
          {"SELECT a FRO", "SELECT a ..."}, {"SELECT \"a", "SELECT ..."}, {"SELE", ""}, {"/* a", ""}, {"((", ""},
          {"BEGIN; SELECT a, 'b", "BEGIN; SELECT a ..."});
}

TEST(a_long_list_has_one_label_wherever_it_is_cut)
{
    static const struct {
        const char *start, *item, *label;
    } lists[] = {
        {"INSERT INTO t VALUES (1, 'a')", " , (-22, f('b''c'), NULL)", "INSERT INTO t VALUES (?, ?) ..."},
        {"SELECT a IN ((1, 'a'::text)", ", (-22, 'b'::text)", "SELECT a IN ((?, ?::text) ..."},
        {"INSERT INTO t VALUES (1, 2)", "; INSERT INTO t VALUES (3, 4)", "INSERT INTO t VALUES (?, ?) ..."},
    };
    scoped(vector) struct buffer text = {0}, out = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        text.count = 0;
        buffer_printf(&text, "%s%s%s", lists[i].start, lists[i].item, lists[i].item);
        for (size_t size = strlen(lists[i].start) + 1; size <= text.count; size++)
            assert_string_equal(clean(buffer_text(&text), size, true, &out), lists[i].label);
    }
}

TEST(a_label_has_limits)
{
    static const char *const repeated[] = {" größe,", "(", "+é", " VALUES ("};
    scoped(vector) struct buffer text = {0}, out = {0};
    for (size_t i = 0; i < COUNT_OF(repeated); i++) {
        text.count = 0;
        buffer_put(&text, "SELECT");
        while (text.count < 3UL * SQL_CLEANED_MAX)
            buffer_put(&text, repeated[i]);
        buffer_put(&text, " FROM t");
        const char *label = clean(buffer_text(&text), text.count, false, &out), *gap = strstr(label, " ...");
        assert_in_range(out.count, strlen("SELECT ..."), SQL_CLEANED_MAX);
        assert_non_null(gap);
        assert_int_not_equal((uint8_t)gap[-1], 0xc3); /* the first half of a letter */
        assert_true(text_ends_with(label, strchr(repeated[i], '(') ? " ..." : " FROM t"));
    }
}

TEST(only_the_command_can_be_kept)
{
    static const struct example examples[] = {
        {"select a", "select ..."}, {"COMMIT;", "COMMIT"}, {"(TABLE t)", "(TABLE ..."}};
    scoped(vector) struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        clean(examples[i].text, strlen(examples[i].text), false, &out);
        sql_keep_command(&out);
        assert_string_equal(buffer_text(&out), examples[i].label);
    }
}

/* ---- Statements made at random. Each Z and each 7 in one is secret. ---- */

#define PICK(seed, ...) pick(seed, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))
static const char *pick(uint64_t *seed, const char *const *choices, size_t count)
{
    return choices[random_next(seed) % count];
}

/* Text that looks like the start or the end of other tokens. Each way of quoting has pieces of its own. */
static void add_quoted(struct buffer *out, uint64_t *seed, const char *opening, const char *own, const char *other,
                       const char *closing)
{
    buffer_put(out, opening);
    for (uint64_t left = random_next(seed) % 6; left; left--)
        buffer_printf(out, "%sZ", PICK(seed, own, own, other, other, " ", "\"", "--", "$$", "$b$", ";", ")", ",", "é"));
    buffer_put(out, closing);
}

static void add_space(struct buffer *out, uint64_t *seed)
{
    uint64_t choice = random_next(seed) % 4;
    if (choice == 0)
        add_quoted(out, seed, "/*", "'", "/* Z' */", "*/");
    else if (choice == 1)
        add_quoted(out, seed, "--", "'", "/*", PICK(seed, "\n", "\r"));
    else
        buffer_put(out, PICK(seed, " ", "\t\n", "\f\v"));
}

/* True if the constant's end depends on standard_conforming_strings. */
static bool add_constant(struct buffer *out, uint64_t *seed)
{
    switch (random_next(seed) % 40 / 8 + (random_next(seed) % 50 ? 0 : 5)) {
    case 0:
        buffer_put(out, PICK(seed, "7", "-7", "7.7", ".7", "7e-7", "0x7F", "7_7", "$7", "NULL", "B'1'", "X'7'"));
        return false;
    case 1:
        add_quoted(out, seed, PICK(seed, "'", "N'", "U&'"), "''", PICK(seed, "\\", "/*", "' --Z'\n'"), "'");
        return false;
    case 2:
    case 3:
        add_quoted(out, seed, PICK(seed, "E'", "e'"), "\\'", PICK(seed, "\\\\", "''", "'\n'"), "'");
        return false;
    case 4:
        add_quoted(out, seed, "$Z7$", "'", PICK(seed, "\\", "$z7$", "$Z7"), "$Z7$");
        return false;
    default:
        buffer_put(out, PICK(seed, "'Z\\'", "'Z\\' Z '"));
        return true;
    }
}

/* In the form, a space is any space, ? is a constant, and a pair of braces holds what may come any number of times. */
static bool add_form(struct buffer *out, uint64_t *seed, const char *form)
{
    bool is_ambiguous = false;
    for (const char *loop = NULL; *form; form++) {
        if (*form == '{' || *form == '}') {
            loop = *form == '{' ? form : loop;
            form = random_next(seed) % 3 ? loop : strchr(form, '}');
        } else if (*form == ' ') {
            add_space(out, seed);
        } else if (*form == '?') {
            is_ambiguous |= add_constant(out, seed);
        } else {
            buffer_append(out, form, 1);
        }
    }
    return is_ambiguous;
}

TEST(a_statement_has_one_label_and_no_part_of_it_shows_a_secret)
{
    static const struct example forms[] = {
        {" SELECT \"a'b\", ? FROM t WHERE c IN (?{, ?}) AND d=? ; ", "SELECT \"a'b\", ? FROM t WHERE c IN (?) AND d=?"},
        {"INSERT INTO t VALUES ( ? , ? ){ , (?,?)} RETURNING e", "INSERT INTO t VALUES (?, ?) RETURNING e"},
        {"BEGIN; CALL f(ARRAY[?{,?}]){; CALL f(ARRAY[?])}", "BEGIN; CALL f(ARRAY[?])"},
    };
    scoped(vector) struct buffer text = {0}, out = {0};
    uint64_t seed = 1;
    for (size_t round = 0; round < 1500; round++) {
        const struct example *form = &forms[round % COUNT_OF(forms)];
        text.count = 0;
        bool is_ambiguous = add_form(&text, &seed, form->text);
        const char *whole = buffer_text(&text), *label = clean(whole, text.count, false, &out);
        if (is_ambiguous ? !strstr(label, " ...") : strcmp(label, form->label) != 0)
            fail_msg("%s\ngave %s", whole, label);
        for (size_t size = 0; size <= text.count; size++)
            if (strpbrk(clean(whole, size, random_next(&seed) % 2, &out), "Z7"))
                fail_msg("%.*s\ngave %s", (int)size, whole, buffer_text(&out));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_are_replaced),
        cmocka_unit_test(a_setting_is_a_constant_without_quotes),
        cmocka_unit_test(the_commands_of_version_19_are_known),
        cmocka_unit_test(comments_and_space_go),
        cmocka_unit_test(the_length_of_a_list_does_not_show),
        cmocka_unit_test(what_can_be_read_in_two_ways_is_left_out),
        cmocka_unit_test(what_is_not_sql_has_no_label),
        cmocka_unit_test(a_cut_is_marked),
        cmocka_unit_test(a_long_list_has_one_label_wherever_it_is_cut),
        cmocka_unit_test(a_label_has_limits),
        cmocka_unit_test(only_the_command_can_be_kept),
        cmocka_unit_test(a_statement_has_one_label_and_no_part_of_it_shows_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
