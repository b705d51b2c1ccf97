#include "cli/push/config.h"

#include "cli/commands/command.h"
#include "common/settings_file.h"

static struct error *add_setting(void *context, const char *name, const char *value)
{
    struct config *config = context;
    if (!*value)
        return error_new("the value is missing");
    if (!strcmp(name, "url")) {
        free(config->url);
        config->url = xstrdup(value);
        return NULL;
    }
    scoped(vector) struct option_list options = command_options(&push_command);
    vector_each (option, &options) {
        if (!option->value || strcmp(option->name, name) != 0 || !strcmp(name, "config"))
            continue;
        TRY(invocation_check_value(&push_command, option, value));
        vector_push(&config->words, xasprintf("--%s=%s", name, value));
        return NULL;
    }
    /* The line is not quoted, since a password may have been pasted there. */
    return error_new("no such setting; use `url`, or an option of `fprofctl push` that takes a value");
}

struct error *config_read(const char *path, struct config *out)
{
    scoped(file) FILE *file = fopen(path, "re");
    return file ? settings_file_read(file, path, add_setting, out) : error_errno("cannot read %s", path);
}

void config_cleanup(struct config *config)
{
    vector_each (word, &config->words)
        free(*word);
    vector_free(&config->words);
    free(config->url);
}
