#include "cli/web/page.h"

#include <resolv.h>

#include "cli/formats/gzip_write.h"
#include "cli/render/colours.h"
#include "cli/web/inquiry.h"
#include "common/random.h"
#include "common/text.h"
#include "common/time_text.h"
#include "schema/model/metrics.h"

extern const char page_html[], page_css[], page_js[];

struct secret secret_new(void)
{
    struct secret secret;
    snprintf(secret.text, sizeof(secret.text), "%016lx%016lx", random_word(), random_word());
    return secret;
}

static void append_item(struct buffer *out, const char *text)
{
    json_next(out);
    text_append_json(out, text);
}

void json_append_pair(struct buffer *out, const char *first, const char *second)
{
    json_next(out);
    buffer_put(out, "[");
    append_item(out, first);
    append_item(out, second);
    buffer_put(out, "]");
}

static void append_options(struct buffer *out)
{
    buffer_put(out, "\"options\": {");
    for (const struct command_option *option = shared_options(); option->name; option++) {
        if (page_option(option->name) != option)
            continue;
        append_item(out, option->name);
        buffer_printf(out, ": {\"value\": \"%s\", \"help\": ", option->value ? option->value : "");
        text_append_json(out, option->help);
        buffer_put(out, ", \"choices\": [");
        for (size_t i = 0; choices_exist(option->choices) && choice_name(option->choices, i); i++)
            append_item(out, choice_name(option->choices, i));
        buffer_put(out, "]}");
    }
    buffer_put(out, "}, \"processKeys\": [");
    for (const struct label_key *key = label_keys; key->name; key++)
        if (key->scope != OF_SAMPLE)
            append_item(out, key->name);
    buffer_put(out, "]");
}

static void append_contents(struct buffer *out, const struct contents *contents)
{
    buffer_printf(out, ", \"isHistory\": %s, \"isLive\": %s, \"kinds\": [", contents->is_history ? "true" : "false",
                  contents->is_live ? "true" : "false");
    vector_each (kind, &contents->kinds)
        append_item(out, *kind);
    buffer_put(out, "], \"metrics\": [");
    for (const struct metric *metric = metrics; contents->is_history && metric->name; metric++)
        append_item(out, metric->name);
    buffer_put(out, "]");
}

static void append_topics(struct buffer *out)
{
    buffer_put(out, ", \"topics\": {");
    for (const struct topic *topic = topics; topic->name; topic++) {
        append_item(out, topic->name);
        buffer_printf(out, ": {\"command\": \"%s\", \"options\": [", topic->command.name);
        for (const struct command_option *option = shared_options(); option->name; option++)
            if (command_shares(&topic->command, option))
                append_item(out, option->name);
        buffer_put(out, "]}");
    }
    buffer_put(out, "}");
}

/* A page that leaves the machine does not tell where its files were. */
static void append_given(struct buffer *out, const struct settings *given, bool leaves)
{
    buffer_put(out, ", \"given\": [");
    vector_each (setting, given)
        if (page_option(setting->name))
            json_append_pair(out, setting->name, setting->value);
    buffer_put(out, "], \"files\": [");
    vector_each (setting, given)
        if (!strcmp(setting->name, "input") || !strcmp(setting->name, "remote") || !strcmp(setting->name, "base") ||
            !strcmp(setting->name, "source-dir"))
            json_append_pair(out, setting->name, leaves ? basename(setting->value) : setting->value);
    buffer_put(out, "]");
}

static void append_legend(struct buffer *out, const char *key, const struct legend_entry *entry)
{
    buffer_printf(out, ", \"%s\": [", key);
    for (; entry->name; entry++)
        json_append_pair(out, entry->name, entry->colour);
    buffer_put(out, "]");
}

/* A server may run for long, so the list reaches a year ahead. */
static void append_utc_offsets(struct buffer *out)
{
    int64_t end = clock_now(CLOCK_REALTIME) + 365 * DAY;
    buffer_put(out, ", \"utcOffsets\": [");
    for (int64_t time = EARLIEST_DATE; time < end; time = time_next_clock_change(time, end)) {
        json_next(out);
        buffer_printf(out, "[%ld, %d]", time / SECOND, time_utc_offset(time));
    }
    buffer_put(out, "]");
}

/*
 * The setup is gzipped and in base64. So no name in it can end the script element, and the answers take a tenth of the
 * room.
 */
static void append_setup(struct buffer *out, const struct page_setup *setup)
{
    const char *answers = setup->answers;
    scoped(vector) struct buffer json = {0}, packed = {0};
    buffer_put(&json, "{");
    append_options(&json);
    append_topics(&json);
    append_contents(&json, setup->contents);
    append_given(&json, setup->given, answers);
    append_legend(&json, "origins", origin_legend);
    append_legend(&json, "changes", change_legend);
    append_utc_offsets(&json);
    buffer_printf(&json, ", \"isFirst\": %s", setup->is_first ? "true" : "false");
    buffer_put(&json, answers ? ", \"answers\": {" : "");
    buffer_put(&json, answers ? answers : ""); /* printf would measure its megabytes a byte at a time */
    buffer_put(&json, answers ? "}}" : "}");
    gzip_append(&packed, json.at, json.count);
    size_t room = packed.count / 3 * 4 + 5;
    vector_reserve(out, out->count + room);
    out->count += (size_t)b64_ntop(packed.at, packed.count, (char *)out->at + out->count, room);
}

void page_append(struct buffer *out, const struct page_setup *setup)
{
    struct secret nonce = secret_new();
    buffer_printf(out,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'nonce-%1$s'; "
                  "style-src 'nonce-%1$s'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'\">\n"
                  "<style nonce=\"%1$s\">%2$s</style>\n%3$s<script type=\"module\" nonce=\"%1$s\">%4$s</script>\n"
                  "<script type=\"application/gzip\" id=\"setup\">",
                  nonce.text, page_css, page_html, page_js);
    append_setup(out, setup);
    buffer_put(out, "</script>\n");
}
