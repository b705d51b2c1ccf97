#include "cli/push/config.h"

#include <ini.h>
#include <limits.h>

#include "cli/commands/options.h"

struct reading {
    struct config *config;
    struct error *error;
};

static struct error *add_setting(struct config *config, const char *name, const char *value)
{
    if (!*value)
        return error_new("the value is missing");
    if (!strcmp(name, "url")) {
        free(config->url);
        config->url = xstrdup(value);
        return NULL;
    }
    for (const struct command_option *option = command_options; option->name; option++) {
        if (!command_takes(&push_command, option) || !option->value || strcmp(option->name, name) != 0 ||
            !strcmp(name, "config"))
            continue;
        scoped(request) struct request scratch = {0};
        TRY(option->parse(&scratch, option, value));
        vector_push(&config->words, xasprintf("--%s=%s", name, value));
        return NULL;
    }
    /* The line is not quoted, since a password may have been pasted there. */
    return error_new("no such setting; use `url`, or an option of `fprofctl push` that takes a value");
}

static int take_line(void *context, const char *section __attribute__((unused)), const char *name, const char *value)
{
    struct reading *reading = context;
    if (!reading->error)
        reading->error = add_setting(reading->config, name, value);
    return !reading->error;
}

struct error *config_read(const char *path, struct config *out)
{
    struct reading reading = {out, NULL};
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_max_line = PATH_MAX;
    int line = ini_parse(path, take_line, &reading);
    if (line < 0)
        return error_errno("cannot read %s", path);
    if (line > 0 && !reading.error)
        reading.error = error_new("expected `name = value`");
    return error_wrap(reading.error, "%s, line %d", path, line);
}

void config_cleanup(struct config *config)
{
    vector_each (word, &config->words)
        free(*word);
    vector_free(&config->words);
    free(config->url);
}
