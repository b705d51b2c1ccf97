#include "cli/remote/hosts.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>

#include "cli/remote/local_zone.h"
#include "cli/remote/relay.h"
#include "common/text.h"
#include "schema/format/memory_files.h"

/* The descriptors of the relays, in the order of the hosts. */
#define RELAYS_VARIABLE "FPROF_RELAYS"

enum {
    NAME_LENGTH_MAX = 320,
    NOTES_MAX = 100,
};

struct host {
    char *path;
    const char *name;
    int relay, reply;
    struct buffer message, content;
    struct host_answer answer;
    bool is_unread; /* its answer came along with another host's */
};

static VECTOR(struct host) hosts;
static struct buffer last_question;
static bool keeps_excerpts;

struct error *host_check_name(const char *name)
{
    bool is_name = strlen(name) <= NAME_LENGTH_MAX;
    for (const char *at = name; *at; at++) {
        bool is_first = at == name || at[-1] == '@';
        is_name &= isalnum((unsigned char)*at) || strchr(is_first ? "_:" : "_:.-%+@", *at);
    }
    return is_name && !text_ends_with(name, "@")
               ? NULL
               : error_new("'%s' is not a host; write HOST or USER@HOST, and put ssh's options in ~/.ssh/config", name);
}

static struct host *find_host(const char *path)
{
    vector_each (host, &hosts)
        if (!strcmp(host->path, path))
            return host;
    return NULL;
}

const char *host_of_input(const char *path)
{
    const struct host *host = find_host(path);
    return host ? host->name : NULL;
}

bool host_has_writer(const char *path)
{
    return find_host(path)->answer.has_writer;
}

/* -1 if the program before this one has left none. */
static int inherited_relay(size_t index)
{
    char *list = getenv(RELAYS_VARIABLE);
    long fd = 0;
    for (size_t i = 0; list && i <= index; i++)
        fd = strtol(list, &list, 10);
    return fd > STDERR_FILENO && !fcntl((int)fd, F_SETFD, FD_CLOEXEC) ? (int)fd : -1;
}

static struct error *add_host(const char *name)
{
    int relay = inherited_relay(hosts.count);
    if (relay < 0)
        TRY(error_wrap(relay_start(name, &relay), "%s", name));
    char *path = xasprintf(HOST_PATH_PREFIX "%s", name);
    vector_push(&hosts, {path, path + strlen(HOST_PATH_PREFIX), relay, .reply = -1});
    return NULL;
}

static void pack_question(struct host_question question, struct buffer *out)
{
    scoped(memory) char *zone = local_zone();
    question.zone = zone;
    out->count = 0;
    host_question_pack(&question, out);
}

static struct error *send_question(struct host *host, bool may_prompt)
{
    fd_cleanup(&host->reply);
    return relay_ask(host->relay, may_prompt, &last_question, &host->reply);
}

static struct error *read_answer(struct host *host)
{
    scoped(fd) int reply = take_fd(&host->reply);
    if (!message_read(reply, ANSWER_SIZE_MAX, &host->message))
        return error_new("the connection was lost");
    return host_answer_unpack(reader_of(host->message.at, host->message.count), &host->answer, &host->content);
}

static void log_notes(const struct host *host)
{
    scoped(memory) char *notes = xstrdup(host->answer.notes);
    char *rest = notes;
    for (int count = 0; rest && count < NOTES_MAX; count++) {
        const char *line = strsep(&rest, "\n");
        if (*line)
            log_line("%s: %s", host->name, line);
    }
}

static struct error *take_answer(struct host *host, bool is_excerpt, bool may_retry)
{
    TRY(read_answer(host));
    if (may_retry && host->answer.needs_prompt) {
        TRY(send_question(host, true));
        TRY(read_answer(host));
    }
    log_notes(host);
    if (*host->answer.failure)
        return error_new("%s", host->answer.failure);
    if (is_excerpt)
        memory_file_put(host->path, &host->content);
    return NULL;
}

/*
 * Prompts of several logins would run into each other. So they all try without, and those that need one then take
 * turns. A later question may come while top has the terminal, and logs in again only if that needs no prompt.
 */
static struct error *ask_all(const struct host_question *question, bool is_login)
{
    pack_question(*question, &last_question);
    vector_each (host, &hosts) {
        host->is_unread = false;
        TRY(error_wrap(send_question(host, is_login && hosts.count == 1), "%s", host->name));
    }
    bool is_excerpt = !(question->wanted & (WANTS_KEYS | WANTS_OUTPUT));
    scoped(error) struct error *last = NULL;
    vector_each (host, &hosts) {
        struct error *error = error_wrap(take_answer(host, is_excerpt, is_login), "%s", host->name);
        if (error) {
            error_report(last);
            last = error;
        }
    }
    vector_each (host, &hosts)
        host->is_unread = !last && !is_login;
    return take(&last);
}

struct error *hosts_connect(const char *const *paths, size_t count)
{
    size_t known = hosts.count;
    for (size_t i = 0; i < count; i++)
        if (!find_host(paths[i]))
            TRY(add_host(paths[i] + strlen(HOST_PATH_PREFIX)));
    if (hosts.count == known)
        return NULL;
    unsetenv(RELAYS_VARIABLE);
    return ask_all(&(struct host_question){0}, true);
}

struct error *hosts_ask(const char *path, const struct host_question *question, struct host_answer *out)
{
    struct host *host = find_host(path);
    scoped(vector) struct buffer packed = {0};
    pack_question(*question, &packed);
    if (!host->is_unread || packed.count != last_question.count ||
        memcmp(packed.at, last_question.at, packed.count) != 0)
        TRY(ask_all(question, false));
    host->is_unread = false;
    *out = host->answer;
    return NULL;
}

struct error *hosts_fetch(const char *path, const struct host_question *question)
{
    return find_host(path) && !keeps_excerpts ? hosts_ask(path, question, &(struct host_answer){0}) : NULL;
}

struct error *hosts_fetch_parts(const struct history_parts *parts)
{
    struct host_question question = {WANTS_PARTS | WANTS_METRICS | WANTS_EVENTS, .window = NO_TIME, .parts = *parts};
    vector_each (part, parts)
        question.window = window_join(question.window, part->window);
    keeps_excerpts = true;
    return ask_all(&question, false);
}

void hosts_release_parts(void)
{
    keeps_excerpts = false;
}

struct error *host_ask_alone(const char *name, const struct host_question *question, struct host_answer *out)
{
    TRY(add_host(name));
    TRY(ask_all(question, true));
    *out = hosts.at->answer;
    return NULL;
}

void hosts_hand_over(void)
{
    scoped(vector) struct buffer list = {0};
    vector_each (host, &hosts) {
        fcntl(host->relay, F_SETFD, 0);
        buffer_printf(&list, " %d", host->relay);
    }
    if (hosts.count)
        setenv(RELAYS_VARIABLE, buffer_text(&list), true);
}

static bool is_relay(int fd)
{
    vector_each (host, &hosts)
        if (host->relay == fd)
            return true;
    return false;
}

void hosts_close_other_files(int first)
{
    int end = first;
    vector_each (host, &hosts)
        end = MAX(end, host->relay + 1);
    for (int fd = first; fd < end; fd++)
        if (!is_relay(fd))
            close(fd);
    closefrom(end);
}
