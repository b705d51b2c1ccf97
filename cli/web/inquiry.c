#include "cli/web/inquiry.h"

#include "cli/formats/database.h"
#include "common/text.h"

const struct command_option *page_option(const char *name)
{
    for (const struct command_option *option = shared_options(); option->name; option++)
        if (!strcmp(option->name, name) && (option->set & web_command.options) &&
            !(option->value && (!strcmp(option->value, "FILE") || !strcmp(option->value, "DIR"))))
            return option;
    return NULL;
}

static void add_word(struct inquiry *inquiry, const char *name, const char *value)
{
    scoped(memory) char *word = xasprintf("--%s%s%s", name, value ? "=" : "", value ? value : "");
    vector_push(&inquiry->words, (char *)string_pool_keep(&inquiry->texts, word));
}

static struct error *parse(struct inquiry *inquiry, const struct command *command, const struct invocation *origin,
                           const struct settings *settings)
{
    vector_push(&inquiry->words, (char *)command->name);
    vector_each (path, &origin->request.inputs)
        add_word(inquiry, "input", *path);
    vector_each (path, &origin->base.inputs)
        if (command->options & OPTIONS_DIFF)
            add_word(inquiry, "base", *path);
    vector_each (path, &origin->sources.folders)
        if (command->options & OPTIONS_SOURCE)
            add_word(inquiry, "source-dir", *path);
    vector_each (setting, settings) {
        const struct command_option *option = page_option(setting->name);
        if (option && command_shares(command, option))
            add_word(inquiry, option->name, option->value ? setting->value : NULL);
    }
    vector_push(&inquiry->words, NULL);
    struct invocation *invocation = &inquiry->subject.invocation;
    struct request *request = &invocation->request;
    TRY(invocation_parse_at(inquiry->now, command, (int)inquiry->words.count - 1, inquiry->words.at, invocation));
    request->wants_own_code = !request->wants_all_code;
    struct window *window = &request->query.selection.window;
    if (window->until > inquiry->now && database_has_writer(*request->inputs.at))
        window->until = inquiry->now;
    static const struct report_format for_page = {"page", .write = json_write_for_page};
    invocation->report.format = &for_page;
    invocation->report.screen = &inquiry->screen;
    invocation->sources.left_out = origin->sources.left_out;
    request->query.hides_paths = origin->request.query.hides_paths;
    return comparison_check(request, &invocation->base);
}

/* A saved page is read by other people, who cannot apply a fix to the command or to its files. */
static bool is_for_others(const struct inquiry *inquiry)
{
    return inquiry->origin->sources.left_out;
}

static void capture_notes(const struct inquiry *inquiry, struct buffer *notes)
{
    (is_for_others(inquiry) ? log_capture_causes : log_capture)(notes);
}

void inquiry_open(struct inquiry *inquiry, const struct topic *topic, const struct invocation *origin,
                  const struct settings *settings)
{
    inquiry->origin = origin;
    capture_notes(inquiry, &inquiry->notes);
    inquiry->failure = parse(inquiry, &topic->command, origin, settings);
    if (!inquiry->failure && topic->load)
        inquiry->failure = topic->load(&inquiry->subject);
    log_capture(NULL);
}

void inquiry_cleanup(struct inquiry *inquiry)
{
    why_cleanup(&inquiry->subject.why);
    comparison_cleanup(&inquiry->subject.sides);
    invocation_cleanup(&inquiry->subject.invocation);
    string_pool_free(&inquiry->texts);
    vector_free(&inquiry->words);
    vector_free(&inquiry->screen.text);
    error_free(inquiry->failure);
    vector_free(&inquiry->notes);
}

static void drop_folder(char *text, const char *path, bool is_folder)
{
    scoped(vector) struct buffer folder = {0};
    text_append_plain(&folder, path);
    char *spelt = buffer_text(&folder);
    size_t length = is_folder ? folder.count : (size_t)(basename(spelt) - spelt);
    for (char *at; length && strchr(spelt, '/') && (at = memmem(text, strlen(text), spelt, length)); text = at)
        memmove(at, at + length, strlen(at + length) + 1);
}

/* A saved page does not tell its readers where its files were. */
static const char *hide_folders(const struct inquiry *inquiry, struct buffer *lines)
{
    const struct invocation *origin = inquiry->origin;
    char *text = buffer_text(lines);
    if (!is_for_others(inquiry))
        return text;
    vector_each (path, &origin->request.inputs)
        drop_folder(text, *path, false);
    vector_each (path, &origin->base.inputs)
        drop_folder(text, *path, false);
    vector_each (path, &origin->sources.folders)
        drop_folder(text, *path, true);
    return text;
}

const char *inquiry_answer(struct inquiry *inquiry, const struct topic *topic, const char *detail)
{
    struct buffer *out = &inquiry->screen.text;
    scoped(vector) struct buffer notes = {0};
    buffer_append(&notes, inquiry->notes.at, inquiry->notes.count);
    out->count = 0;
    buffer_put(out, "{");
    capture_notes(inquiry, &notes);
    scoped(error) struct error *own = inquiry->failure ? NULL : topic->answer(&inquiry->subject, detail);
    log_capture(NULL);
    const struct error *error = own ? own : inquiry->failure;
    if (error) {
        buffer_printf(
            out, "\"is_empty\": %s, \"error\": ", error->code == ENODATA || error->code == ENOMSG ? "true" : "false");
        scoped(vector) struct buffer message = {0};
        text_append_plain(&message, is_for_others(inquiry) ? error->cause : error->message);
        text_append_json(out, hide_folders(inquiry, &message));
    }
    buffer_put(out, ", \"notes\": ");
    text_append_json_lines(out, hide_folders(inquiry, &notes));
    buffer_put(out, "}");
    return buffer_text(out);
}
