#include "cli/commands/heap_fallback.h"

#include "cli/commands/command.h"
#include "cli/commands/stored_kinds.h"

/* A comparison may decide whether a build fails, so it never measures anything but what was asked for. */
static bool may_fall_back(const struct invocation *invocation)
{
    unsigned of_views = OPTIONS_QUERY | OPTIONS_REPORT;
    return (invocation->command->options & of_views) == of_views && !is_comparison(&invocation->base) &&
           !invocation_has_option(invocation, "kind", "") && !invocation_has_option(invocation, "event", "");
}

static bool have_only_heaps(const struct paths *inputs)
{
    if (!paths_are_databases(inputs))
        return false;
    scoped(string_pool) struct string_pool texts = {0};
    scoped(vector) struct paths stored = {0};
    stored_kinds_list(inputs, &texts, &stored);
    vector_each (name, &stored) {
        const struct kind *kind = kind_named(*name);
        if (!kind || !(kind_is_heap(kind) || kind_reads(kind, KIND_UNTRACKED)))
            return false;
    }
    return stored.count && !strcmp(*stored.at, KIND_ALLOC);
}

/* The options are parsed anew, as a command changes its request while it runs. */
static struct error *run_on_allocations(const struct invocation *first, int *status)
{
    scoped(vector) VECTOR(char *) words = {0};
    vector_push(&words, *first->words);
    vector_push(&words, "--kind=" KIND_ALLOC);
    for (char **word = first->words + 1; *word; word++)
        vector_push(&words, *word);
    vector_push(&words, NULL);
    scoped(invocation) struct invocation again = {0};
    TRY(invocation_parse_at(first->request.now, first->command, (int)words.count - 1, words.at, &again));
    return again.command->run(&again, status);
}

struct error *run_with_heap_fallback(struct invocation *invocation, int *status)
{
    scoped(error) struct error *error = invocation->command->run(invocation, status);
    if (!error || error->code != ENODATA || !may_fall_back(invocation) || !have_only_heaps(&invocation->request.inputs))
        return take(&error);
    log_line("only a heap was recorded, so this is --kind alloc; --kind live shows what was not freed");
    return run_on_allocations(invocation, status);
}
