#include "cli/commands/command.h"

static struct error *check_push(const struct request *request)
{
    const struct push_options *push = &request->push;
    if (!*request->arguments && !push->config)
        return error_new("push needs the URL of a store, such as http://localhost:4040");
    if (*request->arguments && request->arguments[1])
        return error_new("push takes one URL; run it once for each store");
    if (kind_is_snapshot(request->query.selection.kind))
        return error_new("--kind live is a snapshot, and a store takes what happened in each slot; push --kind alloc");
    if ((push->follows || push->cursor) && request->until)
        return error_new("--follow and --cursor have no end; leave out --until");
    if ((push->follows || push->cursor) && request->inputs.count > 1)
        return error_new("a cursor follows one database; run push once for each");
    return NULL;
}

static struct error *run_push(struct request *request, int *status __attribute__((unused)))
{
    return command_hand_over("fprof-push", request);
}

const struct command push_command = {
    .name = "push",
    .summary = "Send samples to Pyroscope, Parca or an OTLP collector",
    .arguments = "URL",
    .examples = "  fprofctl push http://localhost:4040 --since 30m\n"
                "  fprofctl push https://parca.example.com --store parca --follow\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_PUSH,
    .default_split = "host,unit,container,program",
    .check = check_push,
    .run = run_push,
};
