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

static struct error *map_output(int fd, struct program_output *out)
{
    off_t size = lseek(fd, 0, SEEK_END);
    char *text = size < 0 || ftruncate(fd, size + 1)
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (text == MAP_FAILED)
        return error_errno("cannot read its answer");
    *out = (struct program_output){text, (size_t)size};
    return NULL;
}

void program_output_cleanup(struct program_output *output)
{
    if (output->text)
        munmap(output->text, output->size + 1);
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
    return call->output ? error_wrap(map_output(output, call->output), "%s", call->name) : NULL;
}
