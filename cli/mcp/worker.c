#include "cli/mcp/worker.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/commands/heap_fallback.h"

enum {
    ANSWER_SIZE_MAX = 32 * 1024,
    NOTES_SIZE_MAX = 4 * 1024,
    SECONDS_MAX = 30,
};

#define MEMORY_MAX ((rlim_t)2 << 30)

/* No tool asks for these. This keeps it so if a command changes. The only socket that is needed is fprofd's. */
static struct error *forbid_programs_and_network(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    bool has_failed = !filter || seccomp_rule_add(filter, refuse, SCMP_SYS(execve), 0) ||
                      seccomp_rule_add(filter, refuse, SCMP_SYS(execveat), 0) ||
                      seccomp_rule_add(filter, refuse, SCMP_SYS(socket), 1, SCMP_A0(SCMP_CMP_NE, AF_UNIX, 0)) ||
                      seccomp_load(filter);
    seccomp_release(filter);
    return has_failed ? error_new("cannot confine the query; mcp needs a kernel that allows seccomp filters") : NULL;
}

static void set_limits(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory would count */
    struct rlimit memory = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_DATA, &memory);
    memory.rlim_cur = MIN(memory.rlim_cur, MEMORY_MAX);
    setrlimit(RLIMIT_DATA, &memory);
#endif
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(SECONDS_MAX);
}

static struct error *run(const struct command_line *call)
{
    /* The client's messages are not for the command to read. */
    if (!freopen("/dev/null", "r", stdin))
        return error_errno("cannot open /dev/null");
    set_limits();
    TRY(forbid_programs_and_network());
    scoped(invocation) struct invocation invocation = {0};
    TRY(invocation_parse(call->command, (int)call->words.count - 1, call->words.at, &invocation));
    invocation.request.has_no_scratch_files = true;
    /* The status of a command that ran is a verdict, which its answer gives too. */
    return run_with_heap_fallback(&invocation, &(int){0});
}

struct error *worker_start(struct worker *worker, const struct command_line *call)
{
    int ends[2];
    scoped(fd) int notes = memfd_create("notes", MFD_CLOEXEC);
    if (notes < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot start the query");
    scoped(fd) int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot start the query");
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(theirs, STDOUT_FILENO);
        dup2(notes, STDERR_FILENO);
        _exit(error_report(run(call)));
    }
    *worker = (struct worker){pid, take_fd(&ours), take_fd(&notes), {0}};
    return NULL;
}

/* Returns the status as wait gives it. */
static int reap(struct worker *worker, bool kills)
{
    int status = 0;
    if (kills)
        kill(worker->pid, SIGKILL);
    waitpid(worker->pid, &status, 0);
    return status;
}

static void forget(struct worker *worker)
{
    fd_cleanup(&worker->output);
    fd_cleanup(&worker->notes);
    vector_free(&worker->text);
    *worker = (struct worker){0};
}

void worker_cleanup(struct worker *worker)
{
    if (!worker->pid)
        return;
    reap(worker, true);
    forget(worker);
}

/* It cuts after a line, or if there is none, after a character. */
static void cut(struct buffer *text, size_t size)
{
    if (text->count <= size)
        return;
    const uint8_t *end = memrchr(text->at, '\n', size);
    text->count = end ? (size_t)(end + 1 - text->at) : size;
    while (text->count && (text->at[text->count] & 0xc0) == 0x80)
        text->count--;
}

static size_t read_more(int fd, struct buffer *text, size_t most)
{
    vector_reserve(text, most + 1);
    ssize_t size = read(fd, text->at + text->count, most + 1 - text->count);
    text->count += (size_t)MAX(size, 0);
    return (size_t)MAX(size, 0);
}

void worker_read(struct worker *worker, struct message *message)
{
    bool has_ended = !read_more(worker->output, &worker->text, ANSWER_SIZE_MAX);
    bool is_too_long = worker->text.count > ANSWER_SIZE_MAX;
    if (!has_ended && !is_too_long)
        return;
    int status = reap(worker, is_too_long);
    scoped(vector) struct buffer notes = {0};
    lseek(worker->notes, 0, SEEK_SET);
    read_more(worker->notes, &notes, NOTES_SIZE_MAX);
    cut(&notes, NOTES_SIZE_MAX);
    cut(&worker->text, ANSWER_SIZE_MAX);
    if (is_too_long)
        buffer_printf(&notes, "The answer is cut off at %d KB; lower the limit, or select less.\n",
                      ANSWER_SIZE_MAX / 1024);
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        buffer_printf(&notes, "The query took over %d seconds; narrow the window, or select less.\n", SECONDS_MAX);
    else if (WIFSIGNALED(status))
        buffer_printf(&notes, "The query died (%s); narrow the window, or select less.\n", strsignal(WTERMSIG(status)));
    message_answer_call(message, buffer_text(&worker->text), buffer_text(&notes), status && !is_too_long);
    forget(worker);
}
