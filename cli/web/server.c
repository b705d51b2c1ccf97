/*
 * The page is at /TOKEN/, and a question is /TOKEN/TOPIC?OPTION=VALUE&...&detail=...&round=...
 * The page starts a new round to have the inputs read again.
 */
#include "cli/web/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <signal.h>

#include "cli/commands/web.h"
#include "cli/web/inquiry.h"
#include "cli/web/page.h"
#include "cli/web/workers.h"
#include "common/clock.h"

#define HEAD_START (5 * SECOND)
#define EXPIRED                                                                                                        \
    "This is not the address that `fprofctl web` printed. It makes a new one each time it starts.\n"                   \
    "To get back to a bookmarked view, open the new address with the part of this one from # on.\n"

enum {
    ROUNDS_KEPT = 32,
    HEADERS_MAX = 64 << 10,
    HTTP_FORBIDDEN = 403,
    IDLE_CONNECTION_SECONDS = 10,
    ACCEPT_PAUSE_MICROSECONDS = 200000,
};

struct round {
    uint64_t number;
    int64_t start;
};

struct server {
    const struct settings *given;
    const struct contents *contents;
    struct secret token;
    struct workers *workers;
    struct round rounds[ROUNDS_KEPT]; /* the latest first */
    int64_t first_round_until;        /* a page gets what was loaded at the start, while that is fresh */
};

DEFINE_CLEANUP(events, struct event_base *, event_base_free)
DEFINE_CLEANUP(event, struct event *, event_free)
DEFINE_CLEANUP(http, struct evhttp *, evhttp_free)

/*
 * Any other host name may be one that a web site has pointed at this machine. The port is not checked, as it may be a
 * tunnel's.
 */
static bool is_for_loopback(struct evhttp_request *http)
{
    const char *host = evhttp_request_get_host(http);
    return host && (!strcmp(host, "127.0.0.1") || !strcmp(host, "localhost") || !strcmp(host, "[::1]"));
}

/* The path after the token, or NULL if the token is wrong. The comparison takes constant time. */
static const char *past_token(const struct server *server, const char *path)
{
    size_t length = strlen(server->token.text);
    if (!path || strlen(path) < length + 2 || path[length + 1] != '/')
        return NULL;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(path[1 + i] ^ server->token.text[i]);
    return difference ? NULL : path + length + 2;
}

static void add_headers(struct evhttp_request *http, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "X-Frame-Options", "DENY");
}

static void send_page(struct server *server, struct evhttp_request *http)
{
    scoped(vector) struct buffer page = {0};
    page_append(&page, &(struct page_setup){server->given, server->contents,
                                            .is_first = clock_now(CLOCK_MONOTONIC) < server->first_round_until});
    server->first_round_until = 0;
    add_headers(http, "text/html; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(http), page.at, page.count);
    evhttp_send_reply(http, HTTP_OK, NULL, NULL);
}

static int64_t start_of_round(struct server *server, uint64_t number)
{
    struct round *rounds = server->rounds;
    for (size_t i = 0; i < ROUNDS_KEPT; i++)
        if (rounds[i].start && rounds[i].number == number)
            return rounds[i].start;
    memmove(rounds + 1, rounds, (ROUNDS_KEPT - 1) * sizeof(*rounds));
    /* The command that the page shows gives the end of a live window to the millisecond. */
    *rounds = (struct round){number, clock_now(CLOCK_REALTIME) / MILLISECOND * MILLISECOND};
    return rounds->start;
}

static bool read_question(struct server *server, const struct evkeyvalq *pairs, struct question *out)
{
    for (const struct evkeyval *pair = pairs->tqh_first; pair; pair = pair->next.tqe_next) {
        if (!strcmp(pair->key, "detail"))
            out->detail = pair->value;
        else if (!strcmp(pair->key, "round"))
            out->now = start_of_round(server, strtoull(pair->value, NULL, 10));
        else if (page_option(pair->key))
            vector_push(&out->settings, {pair->key, pair->value});
        else
            return false;
    }
    return true;
}

static void answer(struct server *server, const struct topic *topic, struct evhttp_request *http)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));
    struct evkeyvalq pairs;
    struct question question = {topic, .detail = "", .now = clock_now(CLOCK_REALTIME)};
    add_headers(http, "application/json");
    if (!evhttp_parse_query_str(query ? query : "", &pairs) && read_question(server, &pairs, &question))
        workers_answer(server->workers, &question, http);
    else
        evhttp_send_reply(http, HTTP_BADREQUEST, NULL, NULL);
    vector_free(&question.settings);
    evhttp_clear_headers(&pairs);
}

static void on_request(struct evhttp_request *http, void *context)
{
    struct server *server = context;
    const char *name = past_token(server, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http)));
    if (!name || !is_for_loopback(http)) {
        add_headers(http, "text/plain; charset=utf-8");
        evbuffer_add_printf(evhttp_request_get_output_buffer(http), EXPIRED);
        evhttp_send_reply(http, HTTP_FORBIDDEN, "Forbidden", NULL);
        return;
    }
    const struct topic *topic = topics;
    while (topic->name && strcmp(topic->name, name) != 0)
        topic++;
    if (topic->name)
        answer(server, topic, http);
    else if (!*name)
        send_page(server, http);
    else
        evhttp_send_reply(http, HTTP_NOTFOUND, NULL, NULL);
}

static void on_signal(evutil_socket_t number __attribute__((unused)), short what __attribute__((unused)), void *events)
{
    event_base_loopbreak(events);
}

static void resume_accepting(evutil_socket_t none __attribute__((unused)), short what __attribute__((unused)),
                             void *listener)
{
    evconnlistener_enable(listener);
}

/* With no descriptor left, the waiting connection stays in the queue, and would wake the loop again at once. */
static void pause_accepting(struct evconnlistener *listener, void *http __attribute__((unused)))
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_usec = ACCEPT_PAUSE_MICROSECONDS});
}

static struct error *listen_on_loopback(struct event_base *events, struct evhttp *http, uint16_t *port)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct evconnlistener *listener =
        evconnlistener_new_bind(events, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_REUSEABLE, SOMAXCONN,
                                (struct sockaddr *)&address, sizeof(address));
    if (!listener)
        return error_new("cannot listen on 127.0.0.1:%u: %s; give --port another number", *port, strerror(errno));
    evhttp_bind_listener(http, listener);
    evconnlistener_set_error_cb(listener, pause_accepting);
    evhttp_set_timeout(http, IDLE_CONNECTION_SECONDS);
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    *port = ntohs(address.sin_port);
    return NULL;
}

struct error *server_run(const struct invocation *origin, const struct contents *contents)
{
    const struct web_options *options = origin->own;
    scoped(events) struct event_base *events = event_base_new();
    scoped(http) struct evhttp *http = events ? evhttp_new(events) : NULL;
    if (!http)
        return error_errno("cannot start the server");
    uint16_t port = options->port;
    TRY(listen_on_loopback(events, http, &port));
    scoped(workers) struct workers *workers = workers_new(events, origin);
    struct server server = {&origin->given, contents, secret_new(), workers,
                            .first_round_until = clock_now(CLOCK_MONOTONIC) + HEAD_START};
    workers_prepare(workers,
                    &(struct question){ROW_NAMED(topics, "flame"), origin->given, "", start_of_round(&server, 0)});
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(http, HEADERS_MAX);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_gencb(http, on_request, &server);
    scoped(event) struct event *interrupt = evsignal_new(events, SIGINT, on_signal, events);
    scoped(event) struct event *termination = evsignal_new(events, SIGTERM, on_signal, events);
    event_add(interrupt, NULL);
    event_add(termination, NULL);
    signal(SIGPIPE, SIG_IGN);

    printf("http://127.0.0.1:%u/%s/\n", port, server.token.text);
    fflush(stdout);
    if (getenv("SSH_CONNECTION"))
        log_line("to open that on your own machine, first run there: ssh -NL %1$u:127.0.0.1:%1$u HOST", port);
    log_line("open that in a browser; Ctrl-C stops");
    return event_base_dispatch(events) < 0 ? error_errno("cannot serve") : NULL;
}
