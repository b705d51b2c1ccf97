#include "cli/commands/stored_kinds.h"

#include "cli/commands/option.h"
#include "cli/formats/input_keys.h"

static bool is_listed(const struct paths *names, const char *name)
{
    vector_each (text, names)
        if (!strcmp(*text, name))
            return true;
    return false;
}

/* `live` is allocations less frees, and there may have been no free. */
static bool has_samples(const struct kind *kind, const struct paths *stored)
{
    return is_listed(stored, kind->stored.at[0]) &&
           (!kind->stored.at[1] || kind_is_live(kind) || is_listed(stored, kind->stored.at[1]));
}

void stored_kinds_list(const struct paths *inputs, struct string_pool *texts, struct paths *out)
{
    scoped(string_pool) struct string_pool names = {0};
    vector_each (path, inputs)
        if (path_is_database(*path))
            database_find_kind(*path, "", &names);
    scoped(vector) struct paths stored = {0};
    vector_each (name, &names.texts)
        vector_push(&stored, string_pool_keep(texts, *name));
    for (const struct kind *kind = kinds; kind->name; kind++)
        if (has_samples(kind, &stored))
            vector_push(out, kind->name);
    vector_each (name, &stored)
        if (!is_listed(out, *name) && strcmp(*name, KIND_EXIT) != 0)
            vector_push(out, *name);
}

struct error *request_find_event(struct request *request)
{
    struct query *query = &request->query;
    if (!query->event || !paths_are_databases(&request->inputs))
        return NULL;
    if (query->selection.kind != kinds)
        return error_new("it picks what is measured, as --kind does; leave one of them out");
    return kind_of_event(take(&query->event), &query->selection.kind);
}

struct error *request_find_kind(struct request *request)
{
    if (!request->unknown_kind)
        return NULL;
    scoped(string_pool) struct string_pool names = {0};
    for (size_t i = 0; kind_name_at(i); i++)
        string_pool_intern(&names, kind_name_at(i));
    vector_each (path, &request->inputs) {
        const struct kind *kind = database_find_kind(*path, request->unknown_kind, &names);
        if (kind) {
            request->query.selection.kind = kind;
            return NULL;
        }
    }
    vector_push(&names.texts, NULL);
    return choices_find((struct choices){CHOICES(names.texts.at)}, request->unknown_kind, &(size_t){0});
}
