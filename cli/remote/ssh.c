#include "cli/remote/ssh.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/remote/protocol.h"
#include "common/process.h"

enum {
    SAID_MAX = 16 << 10,
    LOGIN_NOISE_MAX = 64 << 10, /* that a shell's start-up files may print before the greeting */
    PIECE_SIZE = 1 << 20,
    QUIET_MS = 1000, /* after which what ssh has said is shown, as it may be waiting for the user to act on it */
    GREETING_PATIENCE_MS = 5000,
    EXIT_PATIENCE_MS = 2000,
    STATUS_USAGE = 2,
    STATUS_NOT_FOUND = 127,
    STATUS_OF_SSH = 255,
};

/* The host's shell gets only these two fixed words. The options are those with which scp sets a user's own aside. */
static struct error *start(struct ssh *ssh, bool may_prompt)
{
    int channel[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
        return error_errno("cannot start ssh");
    scoped(fd) int ours = channel[0], theirs = channel[1];
    if (pipe2(errors, O_CLOEXEC))
        return error_errno("cannot start ssh");
    scoped(fd) int heard = errors[0], spoken = errors[1];
    const char *words[] = {"ssh",
                           "-axT",
                           "-oRemoteCommand=none",
                           "-oClearAllForwardings=yes",
                           "-oPermitLocalCommand=no",
                           may_prompt ? "-T" : "-oBatchMode=yes",
                           "--",
                           ssh->host,
                           "fprofctl serve",
                           NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, spoken, STDERR_FILENO);
    pid_t pid;
    errno = posix_spawnp(&pid, "ssh", &actions, NULL, (char **)words, environ);
    scoped(error) struct error *error = errno == ENOENT ? error_new("there is no ssh here; install OpenSSH's client")
                                        : errno         ? error_errno("cannot start ssh")
                                                        : NULL;
    posix_spawn_file_actions_destroy(&actions);
    TRY(take(&error));
    fcntl(heard, F_SETFL, O_NONBLOCK);
    *ssh = (struct ssh){ssh->host, ssh->watched, pid, take_fd(&ours), take_fd(&heard), ssh->said, 0};
    return NULL;
}

/* False if there is nothing to read now. */
static bool hear(struct ssh *ssh)
{
    char piece[4096];
    ssize_t size = read(ssh->errors, piece, sizeof(piece));
    if (!size)
        fd_cleanup(&ssh->errors);
    for (ssize_t i = 0; i < size && ssh->said_in_all < SAID_MAX; i++, ssh->said_in_all++)
        if (piece[i] && piece[i] != '\r')
            vector_push(&ssh->said, (uint8_t)piece[i]);
    return size > 0 && ssh->said_in_all < SAID_MAX;
}

void ssh_pass_on(struct ssh *ssh)
{
    for (char *rest = buffer_text(&ssh->said), *line; (line = strsep(&rest, "\n"));)
        if (*line)
            log_line("%s: %s", ssh->host, line);
    ssh->said.count = 0;
}

/* False if nobody waits for the answer any more. */
static bool await(struct ssh *ssh, short event)
{
    for (;;) {
        struct pollfd fds[] = {{ssh->channel, event, 0}, {ssh->errors, POLLIN, 0}, {ssh->watched, 0, 0}};
        if (!poll(fds, COUNT_OF(fds), ssh->said.count ? QUIET_MS : -1))
            ssh_pass_on(ssh);
        if (fds[1].revents)
            hear(ssh);
        if (fds[0].revents || fds[2].revents)
            return !fds[2].revents;
    }
}

static bool transmit(struct ssh *ssh, const uint8_t *bytes, size_t size)
{
    while (size) {
        ssize_t sent = await(ssh, POLLOUT) ? send(ssh->channel, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) : -1;
        if (sent <= 0)
            return false;
        bytes += sent;
        size -= (size_t)sent;
    }
    return true;
}

/* Appends that many bytes. */
static bool receive(struct ssh *ssh, size_t size, struct buffer *out)
{
    while (size) {
        vector_reserve(out, out->count + MIN(size, PIECE_SIZE));
        ssize_t got = await(ssh, POLLIN) ? read(ssh->channel, out->at + out->count, MIN(size, PIECE_SIZE)) : -1;
        if (got <= 0)
            return false;
        out->count += (size_t)got;
        size -= (size_t)got;
    }
    return true;
}

/* Returns ssh's exit status, or -1 if it had to be stopped. */
static int log_out(struct ssh *ssh, int patience_ms)
{
    scoped(fd) int process = process_open_pidfd(ssh->pid);
    if (poll(&(struct pollfd){process, POLLIN, 0}, 1, patience_ms) < 1)
        kill(ssh->pid, SIGTERM);
    fd_cleanup(&ssh->channel);
    int status = -1;
    waitpid(ssh->pid, &status, 0);
    while (hear(ssh))
        continue;
    fd_cleanup(&ssh->errors);
    ssh->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* It is valid until `said` changes. */
static const char *take_last_line(struct buffer *said)
{
    while (said->count && *vector_last(said) == '\n')
        said->count--;
    char *text = buffer_text(said), *line = strrchr(text, '\n');
    line = line ? line + 1 : text;
    said->count = (size_t)(line - text);
    return line;
}

static struct error *explain_end(struct ssh *ssh, bool has_greeted)
{
    int status = log_out(ssh, EXIT_PATIENCE_MS);
    const char *cause = take_last_line(&ssh->said);
    if (has_greeted)
        return error_new("the connection ended before the answer did%s%s", *cause ? ": " : "", cause);
    if (status == STATUS_NOT_FOUND)
        return error_new("it has no fprofctl in the PATH that ssh gives to commands; install fprof there");
    if (status == STATUS_USAGE && strstr(cause, "unknown command 'serve'"))
        return error_new("its fprofctl is too old for -H; upgrade fprof there");
    if (status != STATUS_OF_SSH)
        return error_new("`fprofctl serve` ended with status %d and no answer%s%s", status, *cause ? ": " : "", cause);
    struct error *error = error_new("cannot log in%s%s", *cause ? ": " : "", cause);
    if (strstr(cause, "Permission denied") || strstr(cause, "Host key verification failed"))
        error->code = EACCES;
    return error;
}

static struct error *give_up(struct ssh *ssh, struct error *error)
{
    log_out(ssh, 0);
    return error;
}

static struct error *await_greeting(struct ssh *ssh)
{
    scoped(vector) struct buffer start = {0};
    size_t length = strlen(GREETING);
    while (start.count <= length || memcmp(vector_last(&start) - length, GREETING, length) != 0) {
        if (start.count > LOGIN_NOISE_MAX)
            return give_up(ssh, error_new("what answers there is not fprofctl; check its shell's start-up files"));
        if (!receive(ssh, 1, &start))
            return explain_end(ssh, false);
    }
    int version = *vector_last(&start);
    if (version < PROTOCOL_VERSION)
        return give_up(ssh, error_new("its fprofctl is older than this one; upgrade fprof there"));
    if (version > PROTOCOL_VERSION)
        return give_up(ssh, error_new("its fprofctl is newer than this one; upgrade fprof here"));
    return NULL;
}

struct error *ssh_ask(struct ssh *ssh, bool may_prompt, const struct buffer *question, struct buffer *answer)
{
    /* An idle connection has something to read only if it has ended. */
    if (ssh->pid && poll(&(struct pollfd){ssh->channel, POLLIN, 0}, 1, 0) > 0)
        log_out(ssh, 0);
    bool is_new = !ssh->pid;
    if (is_new)
        TRY(start(ssh, may_prompt));
    /* The first question does not wait for the greeting, which saves a round trip. */
    uint64_t size = question->count;
    bool is_sent = transmit(ssh, (const uint8_t *)&size, sizeof(size)) && transmit(ssh, question->at, size);
    struct pollfd signs[] = {{ssh->channel, POLLIN, 0}, {ssh->errors, POLLIN, 0}, {ssh->watched, 0, 0}};
    if (is_new && !may_prompt && !poll(signs, COUNT_OF(signs), GREETING_PATIENCE_MS))
        log_line("%s: still waiting for it to answer", ssh->host);
    if (is_new)
        TRY(await_greeting(ssh));
    answer->count = 0;
    if (!is_sent || !receive(ssh, sizeof(size), answer))
        return explain_end(ssh, true);
    memcpy(&size, answer->at, sizeof(size));
    if (size > ANSWER_SIZE_MAX)
        return give_up(ssh, error_new("its answer is larger than " ANSWER_SIZE_TEXT));
    answer->count = 0;
    return receive(ssh, size, answer) ? NULL : explain_end(ssh, true);
}
