#include "cli/commands/daemon_program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/programs.h"

static struct error *spawn_and_wait(char **arguments, int input, int output, int *status)
{
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid = 0;
    int failure = posix_spawn(&pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if ((errno = failure) || waitpid(pid, status, 0) < 0)
        return error_errno("cannot run %s", arguments[0]);
    if (WIFSIGNALED(*status))
        return error_new("%s was ended by a signal: %s", arguments[0], strsignal(WTERMSIG(*status)));
    *status = WEXITSTATUS(*status);
    return NULL;
}

struct error *program_call_run(struct program_call *call)
{
    scoped(memory) char *path = NULL;
    scoped(memory) char **arguments = xcalloc(call->arguments.count + 2, sizeof(*arguments));
    for (size_t i = 0; i < call->arguments.count; i++)
        arguments[i + 1] = (char *)call->arguments.at[i];
    vector_free(&call->arguments);
    TRY(program_find(call->name, &path));
    arguments[0] = path;
    scoped(fd) int input = memfd_create("input", MFD_CLOEXEC);
    scoped(fd) int output = memfd_create("output", MFD_CLOEXEC);
    if (input < 0 || output < 0 || (call->input && pwrite(input, call->input->at, call->input->count, 0) < 0))
        return error_errno("cannot run %s", call->name);
    TRY(spawn_and_wait(arguments, input, call->output ? output : STDOUT_FILENO, &call->status));
    size_t size = (size_t)lseek(output, 0, SEEK_END);
    if (call->output && pread(output, vector_extend(call->output, size), size, 0) != (ssize_t)size)
        return error_errno("cannot read the answer of %s", call->name);
    return NULL;
}
