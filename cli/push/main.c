/* fprof-push, which `fprofctl push` becomes. It takes the same arguments. */
#include <sys/stat.h>

#include "cli/commands/options.h"
#include "cli/push/config.h"
#include "cli/push/sender.h"
#include "cli/push/stop.h"
#include "common/hash.h"

struct push {
    struct config config;
    VECTOR(char *) arguments;
    struct request request;
    char *own_cursor;
    struct http *http;
};

static void push_cleanup(struct push *push)
{
    http_cleanup(&push->http);
    request_cleanup(&push->request);
    config_cleanup(&push->config);
    vector_free(&push->arguments);
    free(push->own_cursor);
}

/* The file's options go before those of the command line, which so override them. */
static struct error *add_config(struct push *push, int argc, char **argv)
{
    TRY(config_read(push->request.push.config, &push->config));
    vector_push(&push->arguments, *argv);
    vector_each (word, &push->config.words)
        vector_push(&push->arguments, *word);
    for (int i = 1; i <= argc; i++)
        vector_push(&push->arguments, argv[i]);
    request_cleanup(&push->request);
    return options_parse(&push_command, (int)push->arguments.count - 1, push->arguments.at, &push->request);
}

/* One for each database, store and selection. */
static struct error *choose_cursor(struct push *push)
{
    struct request *request = &push->request;
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (!(state && *state) && !(home && *home))
        return error_new("there is no home to keep the cursor in; give --cursor FILE");
    scoped(memory) char *database = realpath(*request->inputs.at, NULL);
    uint64_t hash = hash_string(database ? database : "", request->query.selection.kind->cursor_seed);
    hash = hash_string(http_url(push->http), hash_string(request->push.tenant ? request->push.tenant : "", hash));
    vector_each (condition, &request->query.selection.conditions)
        hash = hash_string(condition->text, hash_string(condition->selector->name, hash));
    char *path = state && *state ? xasprintf("%s/fprof/cursor-%016lx", state, hash)
                                 : xasprintf("%s/.local/state/fprof/cursor-%016lx", home, hash);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    request->push.cursor = push->own_cursor = path;
    return NULL;
}

/* Any error is wrong usage. */
static struct error *prepare(struct push *push, int argc, char **argv)
{
    struct request *request = &push->request;
    TRY(options_parse_handed_over(&push_command, argc, argv, request));
    if (request->push.config)
        TRY(add_config(push, argc - 1, argv + 1));
    request->push.url = *request->arguments ? *request->arguments : push->config.url;
    if (!request->push.url)
        return error_new("%s names no store; add a line like `url = https://profiles.example.com`",
                         request->push.config);
    TRY(http_open(&request->push, &push->http));
    if (request->push.follows && !request->since)
        request->query.selection.window.since = clock_now(CLOCK_REALTIME);
    return request->push.follows && !request->push.cursor ? choose_cursor(push) : NULL;
}

static struct error *send_inputs(const struct push *push, struct tidings *tidings)
{
    const struct request *request = &push->request;
    if (request->push.cursor)
        stop_signals_hold();
    if (request->push.follows)
        log_line("following %s to %s, with the cursor in %s", *request->inputs.at, tidings->url, request->push.cursor);
    vector_each (path, &request->inputs)
        TRY(send_input(request, *path, push->http, tidings));
    if (!request->push.cursor && !tidings->requests && !tidings->has_gaps)
        return error_new("no samples are selected; `fprofctl ps` lists what used the CPU, and when");
    return NULL;
}

int main(int argc, char **argv)
{
    /* Not command_prepare_process: its huge pages are for brief jobs, and --follow runs for good. */
    program_invocation_short_name = "fprofctl";
    scoped(push) struct push push = {0};
    if (error_report(prepare(&push, argc, argv)))
        return EXIT_USAGE;
    struct tidings tidings = {.url = http_url(push.http)};
    struct error *error = send_inputs(&push, &tidings);
    tidings_flush(&tidings);
    if (!error || tidings.requests)
        printf("sent %lu samples in %lu request%s to %s\n", tidings.sent, tidings.requests,
               tidings.requests == 1 ? "" : "s", tidings.url);
    bool is_whole = !tidings.has_gaps && !stop_is_asked();
    return error ? error_report(error) : is_whole || push.request.push.follows ? EXIT_SUCCESS : EXIT_FAILURE;
}
