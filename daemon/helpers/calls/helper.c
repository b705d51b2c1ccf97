#include "daemon/helpers/calls/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/process.h"
#include "common/programs.h"
#include "daemon/helpers/calls/footprint.h"

enum {
    EXIT_WAIT_MS = 200
};

static struct error *start(struct helper *helper)
{
    scoped(memory) char *path = NULL;
    TRY(program_find(helper->program, &path));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_errno("cannot start");
    scoped(fd) int ours = ends[0];
    scoped(fd) int theirs = ends[1];

    /* It inherits fprofd's blocked signals, so it outlives a stop of the whole group and serves the last samples. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, HELPER_CHANNEL);
    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_CHANNEL + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    pid_t pid = 0;
    scoped(memory) char *memory_max = helper->memory_max ? xasprintf("%zu", helper->memory_max) : NULL;
    errno = posix_spawn(&pid, path, &actions, NULL, (char *[]){path, memory_max, NULL}, (char *[]){NULL});
    struct error *error = errno ? error_errno("cannot start") : NULL;
    posix_spawn_file_actions_destroy(&actions);
    TRY(error);
    helper->pid = pid;
    footprint_add_helper(pid);
    helper->pidfd = process_open_pidfd(pid);
    helper->channel = take_fd(&ours);
    return NULL;
}

static struct error *stop_on(struct helper *helper, struct error *error)
{
    if (error)
        helper_stop(helper);
    return error_wrap(error, "%s", helper->program);
}

struct error *helper_send(struct helper *helper, const struct buffer *request, int fd, int64_t deadline)
{
    helper->was_used = true;
    if (helper->channel < 0)
        TRY(stop_on(helper, start(helper)));
    return stop_on(helper, channel_send(helper->channel, request, fd, deadline));
}

struct error *helper_receive(struct helper *helper, struct message *reply, int64_t deadline)
{
    return stop_on(helper, channel_receive(helper->channel, reply, deadline));
}

struct error *helper_call(struct helper *helper, const struct buffer *request, int fd, struct message *reply,
                          int64_t deadline)
{
    TRY(helper_send(helper, request, fd, deadline));
    return helper_receive(helper, reply, deadline);
}

void helper_stop(struct helper *helper)
{
    if (helper->pidfd >= 0) {
        process_kill(helper->pidfd);
        /* One that is stuck in a filesystem dies later, and is collected with some other. */
        poll(&(struct pollfd){.fd = helper->pidfd, .events = POLLIN}, 1, EXIT_WAIT_MS);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            ;
    }
    footprint_remove_helper(helper->pid);
    helper->pid = 0;
    fd_cleanup(&helper->pidfd);
    fd_cleanup(&helper->channel);
}

void helper_stop_if_idle(struct helper *helper)
{
    if (!helper->was_used)
        helper_stop(helper);
    helper->was_used = false;
}
