#include "cli/commands/web.h"

#include "cli/commands/command.h"
#include "cli/commands/comparison.h"

static struct error *check_web(const struct invocation *invocation)
{
    return comparison_check(&invocation->request, &invocation->base);
}

static struct error *run_web(struct invocation *invocation, int *status __attribute__((unused)))
{
    return command_hand_over("fprof-web", invocation->words);
}

static OPTION_PARSER(set_port)
{
    struct web_options *options = target;
    uint64_t port;
    TRY(option_parse_number(value, 0, &port));
    options->port = (uint16_t)port;
    return port <= UINT16_MAX ? NULL : error_new("'%s' is no port; give one up to %d", value, UINT16_MAX);
}

static const struct command_option web_option_rows[] = {
    {OWN, 0, "port", "PORT", "listen there, instead of on any free port", .parse = set_port},
    {0},
};

const struct command web_command = {
    .name = "web",
    .summary = "Explore in a browser: timeline, flame graph, tables and source",
    .examples = "  fprofctl web --since 1h\n"
                "  fprofctl web -i app.db --source-dir ~/src/app --port 8080\n",
    .options = OPTIONS_INPUT | OPTIONS_SELECT | OPTIONS_SPLIT | OPTIONS_CODE | OPTIONS_FILTER | OPTIONS_REARRANGE |
               OPTIONS_OWN_CODE | OPTIONS_DIFF | OPTIONS_SOURCE,
    .own = {OWN_OPTIONS(web_option_rows, struct web_options, 0)},
    .check = check_web,
    .run = run_web,
};
