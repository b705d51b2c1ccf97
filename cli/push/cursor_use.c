#include "cli/push/cursor_use.h"

#include "common/text.h"

static int compare_conditions(const void *left, const void *right)
{
    const struct condition *a = left, *b = right;
    int order = strcmp(a->option, b->option);
    return order ? order : strcmp(a->argument, b->argument);
}

static void append_option(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " --%s ", name);
    text_append_plain(out, value);
}

static char *selection_text(const struct selection *selection, const char *database)
{
    struct buffer text = {0};
    scoped(memory) char *path = realpath(database, NULL);
    buffer_put(&text, "-i ");
    text_append_plain(&text, path ? path : database);
    append_option(&text, "kind", selection->kind->name);
    scoped(vector) struct conditions sorted = {0};
    vector_each (condition, &selection->conditions)
        vector_push(&sorted, *condition);
    if (sorted.count)
        qsort(sorted.at, sorted.count, sizeof(*sorted.at), compare_conditions);
    vector_each (condition, &sorted)
        append_option(&text, condition->option, condition->argument);
    return buffer_text(&text);
}

struct cursor_use cursor_use_of(const struct request *request, const char *database, const char *url,
                                const char *tenant)
{
    struct buffer store = {0}, splits = {0};
    text_append_plain(&store, url);
    if (tenant)
        append_option(&store, "tenant", tenant);
    vector_each (split, &request->query.splits) {
        buffer_put(&splits, splits.count ? "," : "");
        text_append_plain(&splits, request->has_split ? split->name : "(default)");
    }
    return (struct cursor_use){{
        [CURSOR_SELECTION] = selection_text(&request->query.selection, database),
        [CURSOR_STORE] = buffer_text(&store),
        [CURSOR_SPLIT] = buffer_text(&splits),
    }};
}

void cursor_use_cleanup(struct cursor_use *use)
{
    for (size_t i = 0; i < CURSOR_ASPECTS; i++)
        free(use->texts[i]);
}
