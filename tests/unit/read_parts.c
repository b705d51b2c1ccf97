/*
 * read_parts [-i FILE | -H HOST]... SINCE UNTIL TIER [SINCE UNTIL TIER]... is a command with `list_parts`, whose times
 * are seconds since 1970. For each input and part it prints what a scan finds there.
 */
#include "cli/commands/command.h"
#include "cli/formats/database.h"
#include "cli/remote/hosts.h"

static void list_parts(const struct invocation *invocation, struct history_parts *out)
{
    for (char **word = invocation->arguments; word[0] && word[1] && word[2]; word += 3)
        vector_push(out, {{strtoll(word[0], NULL, 10) * SECOND, strtoll(word[1], NULL, 10) * SECOND},
                          .finest = (enum tier)strtol(word[2], NULL, 10)});
}

static struct error *count_samples(void *context, const struct block *block)
{
    vector_each (sample, &block->samples)
        *(uint64_t *)context += sample->count;
    return NULL;
}

static struct error *print_part(struct store_reader *store, const char *name, struct history_part part)
{
    uint64_t samples = 0;
    struct scan_result result;
    TRY(store_scan(store, &(struct store_query){ALL_KINDS, part.window, .visit = count_samples, .context = &samples},
                   &result));
    scoped(vector) struct events events = {0};
    TRY(store_events(store, part.window, &events));
    scoped(metric_scan) struct metric_scan scan = {0};
    size_t spans = 0;
    for (metric_scan_start(&scan, store, &(struct metric_query){part.window, .metrics = ALL_METRICS});
         metric_scan_step(&scan);)
        spans += scan.block.spans.count;
    printf("%s samples=%lu slot=%ld events=%zu readings=%zu kept=%d\n", name, samples, result.longest_slot / SECOND,
           events.count, spans, store_kept_from(store, TIER_FINE) <= part.window.since);
    return NULL;
}

static struct error *run(struct invocation *invocation, int *status __attribute__((unused)))
{
    scoped(vector) struct history_parts parts = {0};
    list_parts(invocation, &parts);
    vector_each (path, &invocation->request.inputs) {
        scoped(store_reader) struct store_reader *store = NULL;
        TRY(database_input_open_as_is(*path, &store));
        vector_each (part, &parts)
            TRY(print_part(store, host_of_input(*path) ? host_of_input(*path) : "file", *part));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct command command = {"read_parts", .arguments = "PART...", .options = OPTIONS_INPUT,
                                           .list_parts = list_parts, .run = run};
    return command_run(&command, argc, argv);
}
