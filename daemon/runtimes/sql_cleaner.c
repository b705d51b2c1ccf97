#include "daemon/runtimes/sql_cleaner.h"

#include <stddef.h>

#include "daemon/runtimes/sql_tokens.h"

#define MORE " ..."

/* The words that start a statement, a replication command, or what autovacuum reports. */
static const char commands[] =
    "select insert update delete with begin commit end set abort alter analyse analyze call checkpoint close cluster "
    "comment copy create deallocate declare discard do drop execute explain fetch grant import listen load lock merge "
    "move notify prepare reassign refresh reindex release repack reset revoke rollback savepoint security show start "
    "table truncate unlisten vacuum values wait alter_replication_slot base_backup create_replication_slot "
    "drop_replication_slot identify_system read_replication_slot start_replication timeline_history upload_manifest "
    "autovacuum ";

/* After these words a minus is a number's sign, and NULL is a constant. */
static const char before_values[] = "select where and or between case when then else limit offset default return ";

enum list_type {
    KEEPS_ALL,
    DROPS_REPEATS, /* IN (...), ARRAY[...], and the statements of one text */
    KEEPS_FIRST,   /* the rows after VALUES */
};

/* The whole text, or what one pair of brackets holds. Offsets are in the output. */
struct list {
    enum list_type type;
    char closer;
    size_t start;                 /* of the item that is being written */
    size_t last_start, last_size; /* of the item before it that was kept. The size is 0 if there is none. */
    size_t separator;             /* between those two */
    bool has_options;             /* WITH (name = value) */
};

/* A setting's value needs no quotes, as in SET app.key = word. */
enum setting_state {
    HAS_NO_SETTINGS,
    MAY_HAVE_SETTINGS,
    IN_SETTING_NAME,
    IN_SETTING_VALUE
};

struct cleaner {
    struct reader in;
    struct buffer *out;
    struct sql_token previous;
    enum setting_state setting;
    bool has_command;
    size_t depth;
    struct list lists[SQL_DEPTH_MAX + 1];
};

static struct sql_token peek_token(const struct cleaner *cleaner)
{
    struct reader ahead = cleaner->in;
    return sql_next_token(&ahead);
}

/* ---- Lists ---- */

/* Takes the current item back out if its list does not show it. An item that is not whole need only start alike. */
static void end_item(struct list *list, struct buffer *out, bool is_whole)
{
    size_t size = out->count - list->start;
    bool repeats = list->last_size && (is_whole ? size == list->last_size : size <= list->last_size) &&
                   !memcmp(out->at + list->start, out->at + list->last_start, size);
    if (list->last_size && (list->type == KEEPS_FIRST || (list->type == DROPS_REPEATS && repeats))) {
        out->count = list->separator;
    } else {
        list->last_start = list->start;
        list->last_size = size;
    }
}

static void start_next_item(struct list *list, struct buffer *out, const char *separator)
{
    end_item(list, out, true);
    list->separator = out->count;
    buffer_put(out, separator);
    list->start = out->count;
}

static void open_list(struct cleaner *cleaner, enum list_type type, char closer)
{
    cleaner->lists[++cleaner->depth] = (struct list){
        .type = type,
        .closer = closer,
        .start = cleaner->out->count,
        .has_options = cleaner->setting != HAS_NO_SETTINGS && sql_is_word(cleaner->previous, "with "),
    };
}

static void close_list(struct cleaner *cleaner)
{
    end_item(&cleaner->lists[cleaner->depth--], cleaner->out, true);
}

/* Rows have no brackets around them all. They end with the first token that neither opens one nor leads to one. */
static void end_rows_before(struct cleaner *cleaner, struct sql_token token)
{
    if (cleaner->lists[cleaner->depth].type != KEEPS_FIRST || sql_is_sign(token, "("))
        return;
    struct sql_token next = peek_token(cleaner);
    if (!sql_is_sign(token, ",") || (!sql_is_sign(next, "(") && next.type != SQL_END))
        close_list(cleaner);
}

/* ---- Constants ---- */

static bool expects_value(const struct cleaner *cleaner)
{
    return cleaner->previous.type == SQL_SIGN ? !sql_is_sign(cleaner->previous, ")].")
                                              : sql_is_word(cleaner->previous, before_values);
}

static bool is_constant(const struct cleaner *cleaner, struct sql_token token)
{
    if (token.type != SQL_WORD && token.type != SQL_QUOTED_NAME)
        return token.type != SQL_SIGN;
    return cleaner->setting == IN_SETTING_VALUE ||
           (cleaner->lists[cleaner->depth].has_options && sql_is_sign(cleaner->previous, "=")) ||
           (sql_is_word(token, "null true false ") && expects_value(cleaner));
}

static void follow_settings(struct cleaner *cleaner, struct sql_token token)
{
    if (!cleaner->has_command)
        cleaner->setting = sql_is_word(token, "set alter create ") ? MAY_HAVE_SETTINGS : HAS_NO_SETTINGS;
    if (cleaner->setting == MAY_HAVE_SETTINGS && sql_is_word(token, "set "))
        cleaner->setting = IN_SETTING_NAME;
    else if (cleaner->setting == IN_SETTING_NAME && (sql_is_sign(token, "=") || sql_is_word(token, "to ")))
        cleaner->setting = IN_SETTING_VALUE;
}

/* Takes the next token, with a minus as part of its number, so that -1 and 1 give one label. */
static struct sql_token take_token(struct cleaner *cleaner)
{
    struct sql_token token = sql_next_token(&cleaner->in);
    if (sql_is_sign(token, "-") && expects_value(cleaner)) {
        struct sql_token next = peek_token(cleaner);
        if (next.type == SQL_NUMBER && !next.follows_space)
            token.type = sql_next_token(&cleaner->in).type;
    }
    return token;
}

/* ---- The text ---- */

static void write_token(struct cleaner *cleaner, struct sql_token token)
{
    struct buffer *out = cleaner->out;
    if (token.follows_space && out->count > cleaner->lists[cleaner->depth].start && *vector_last(out) != ' ')
        buffer_put(out, " ");
    if (sql_is_sign(token, "(") && sql_is_word(cleaner->previous, "values "))
        open_list(cleaner, KEEPS_FIRST, 0);
    if (is_constant(cleaner, token))
        buffer_put(out, "?");
    else
        buffer_append(out, token.text, token.size);
    if (sql_is_sign(token, "("))
        open_list(cleaner, sql_is_word(cleaner->previous, "in ") ? DROPS_REPEATS : KEEPS_ALL, ')');
    else if (sql_is_sign(token, "["))
        open_list(cleaner, DROPS_REPEATS, ']');
}

/* False if SQL cannot have that token there. */
static bool add_token(struct cleaner *cleaner, struct sql_token token)
{
    end_rows_before(cleaner, token);
    struct list *list = &cleaner->lists[cleaner->depth];
    if (sql_is_sign(token, ";") && !cleaner->depth) {
        struct sql_token next = peek_token(cleaner);
        if (cleaner->has_command && next.type != SQL_END && !sql_is_sign(next, ";"))
            start_next_item(list, cleaner->out, "; ");
        cleaner->has_command &= sql_is_sign(next, ";");
        cleaner->setting = HAS_NO_SETTINGS;
    } else if (!cleaner->has_command && !sql_is_sign(token, "(") && !sql_is_word(token, commands)) {
        return false;
    } else if (sql_is_sign(token, ")]")) {
        if (*token.text != list->closer)
            return false;
        close_list(cleaner);
        buffer_append(cleaner->out, token.text, 1);
    } else if (sql_is_sign(token, ",") && cleaner->depth) {
        start_next_item(list, cleaner->out, ", ");
    } else if (sql_is_sign(token, ",")) {
        buffer_put(cleaner->out, ", ");
    } else {
        write_token(cleaner, token);
        follow_settings(cleaner, token);
        cleaner->has_command |= token.type == SQL_WORD;
    }
    cleaner->previous = token;
    return true;
}

/* A cut may fall anywhere in a long list, and must give the same label wherever that is. */
static void end_early(struct cleaner *cleaner)
{
    size_t depth = cleaner->depth;
    do
        end_item(&cleaner->lists[depth], cleaner->out, false);
    while (depth--);
}

static void mark_cut(struct buffer *out)
{
    while (strchr(" ,;", *vector_last(out)))
        out->count--;
    buffer_put(out, MORE);
}

/* How many bytes come up to the end of the first word. 0 if there is none. */
static size_t command_size(const struct buffer *cleaned)
{
    struct reader in = reader_of(cleaned->at, cleaned->count);
    struct sql_token token;
    do
        token = sql_next_token(&in);
    while (token.type == SQL_SIGN);
    return token.type == SQL_WORD ? cleaned->count - reader_left(&in) : 0;
}

/* The middle goes, because a long list of columns is often shared by statements that differ after it. */
static void cut_to_fit(struct buffer *out)
{
    size_t part = (SQL_CLEANED_MAX - strlen(MORE)) / 2;
    const uint8_t *end = out->at + out->count, *head_end = memrchr(out->at, ' ', part);
    const uint8_t *tail = memchr(end - part, ' ', part);
    out->count = head_end ? (size_t)(head_end - out->at) : command_size(out);
    mark_cut(out);
    if (tail && end - tail > (ptrdiff_t)strlen(MORE)) {
        memmove(out->at + out->count, tail, (size_t)(end - tail));
        out->count += (size_t)(end - tail);
    }
}

static bool clean(struct cleaner *cleaner, bool is_cut)
{
    for (;;) {
        struct sql_token token = take_token(cleaner);
        /* At a cut, the last token may be the start of any other. VALUES opens two lists at once. */
        if ((is_cut && (!reader_left(&cleaner->in) || token.type == SQL_INVALID)) || token.type == SQL_AMBIGUOUS ||
            cleaner->depth + 2 > SQL_DEPTH_MAX) {
            end_early(cleaner);
            if (!command_size(cleaner->out))
                return false;
            mark_cut(cleaner->out);
            return true;
        }
        if (token.type == SQL_END) {
            end_rows_before(cleaner, token);
            end_item(&cleaner->lists[0], cleaner->out, true);
            return !cleaner->depth && cleaner->out->count;
        }
        if (token.type == SQL_INVALID || !add_token(cleaner, token))
            return false;
    }
}

bool sql_clean(struct reader text, bool is_cut, struct buffer *out)
{
    struct cleaner cleaner = {.in = text, .out = out, .lists = {{.type = DROPS_REPEATS}}};
    out->count = 0;
    if (!clean(&cleaner, is_cut))
        out->count = 0;
    if (out->count > SQL_CLEANED_MAX)
        cut_to_fit(out);
    return out->count;
}

void sql_keep_command(struct buffer *cleaned)
{
    size_t size = command_size(cleaned);
    if (size < cleaned->count) {
        cleaned->count = size;
        mark_cut(cleaned);
    }
}
