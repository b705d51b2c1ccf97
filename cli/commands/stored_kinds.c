#include "cli/commands/stored_kinds.h"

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
