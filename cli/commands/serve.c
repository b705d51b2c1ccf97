#include "cli/commands/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "cli/commands/command.h"
#include "cli/formats/database.h"
#include "cli/formats/database_hosts.h"
#include "cli/formats/input_keys.h"
#include "common/process.h"
#include "common/text.h"

#define TOO_LARGE "the answer would be larger than " ANSWER_SIZE_TEXT "; ask for less, with --since or a selector"

struct reply {
    struct host_answer answer;
    struct buffer notes, content;
};

static void reply_cleanup(struct reply *reply)
{
    vector_free(&reply->notes);
    vector_free(&reply->content);
}

static struct error *make_excerpt(const struct host_question *question, struct reply *out)
{
    scoped(selected_database) struct selected_database database = {0};
    TRY(database_select(&database, default_database(), &(struct selection){0}));
    out->answer.has_writer = database.has_writer;
    scoped(excerpt) struct excerpt *excerpt = NULL;
    TRY(excerpt_start(database.store, ANSWER_SIZE_MAX, &excerpt));
    scoped(error) struct error *error = database_add_wanted(database.store, question, excerpt);
    if (!error)
        error = excerpt_finish(excerpt, &out->content);
    return error && error->code == ENOSPC ? error_new(TOO_LARGE) : take(&error);
}

static struct error *list_keys(const struct host_question *question, struct reply *out)
{
    struct selection selection = {&(struct kind){.stored = question->kinds}, .window = question->window};
    return database_list_keys(default_database(), &selection, question->key, &out->content);
}

static __attribute__((noreturn)) void run_as_child(const struct host_question *question, int output, int errors)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ANSWER_SIZE_MAX, ANSWER_SIZE_MAX});
    /* The client's next question comes on standard input, and a command must not read it. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0)
        close(STDIN_FILENO);
    else
        dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    log_capture(NULL);
    struct words words = {0};
    vector_push(&words, "fprofctl");
    vector_each (word, &question->words)
        vector_push(&words, *word);
    vector_push(&words, NULL);
    int status = command_main((int)words.count - 1, (char **)words.at);
    fflush(stdout);
    _exit(status);
}

static void read_whole(int fd, struct buffer *out)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    if (pread(fd, vector_extend(out, size), size, 0) != (ssize_t)size)
        out->count = 0;
}

/* The asker puts its own name, and the host's, before each line. */
static void add_notes(struct buffer *lines, struct buffer *notes)
{
    static const char prefix[] = "fprofctl: ";
    for (char *rest = buffer_text(lines), *line; (line = strsep(&rest, "\n"));)
        buffer_printf(notes, "%s\n", line + (text_starts_with(line, prefix) ? strlen(prefix) : 0));
}

static bool may_run(const struct words *words)
{
    for (const struct command *const *command = commands; *command && words->count; command++)
        if (!strcmp((*command)->name, *words->at))
            return (*command)->with_host == RUNS_ON_HOST;
    return false;
}

/* The command ends with the connection, as when the user presses Ctrl-C. */
static pid_t wait_while_asked(pid_t child, int *status)
{
    scoped(fd) int process = process_open_pidfd(child);
    struct pollfd ends[] = {{process, POLLIN, 0}, {STDIN_FILENO, POLLRDHUP, 0}};
    if (poll(ends, COUNT_OF(ends), -1) > 0 && !ends[0].revents)
        kill(child, SIGTERM);
    return waitpid(child, status, 0);
}

static struct error *run_command(const struct host_question *question, struct reply *out)
{
    if (!may_run(&question->words))
        return error_new("its fprofctl does not run that command for another machine; upgrade fprof there");
    scoped(fd) int output = memfd_create("output", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t child = output < 0 || errors < 0 ? -1 : fork();
    if (!child)
        run_as_child(question, output, errors);
    int status;
    if (child < 0 || wait_while_asked(child, &status) < 0)
        return error_errno("cannot run the command");
    scoped(vector) struct buffer said = {0};
    read_whole(errors, &said);
    add_notes(&said, &out->notes);
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGXFSZ ? error_new(TOO_LARGE)
                                           : error_new("the command was killed: %s", strsignal(WTERMSIG(status)));
    out->answer.status = WEXITSTATUS(status);
    read_whole(output, &out->content);
    return NULL;
}

static struct error *make_reply(const struct buffer *message, struct reply *out)
{
    scoped(host_question) struct host_question question;
    if (!host_question_unpack(reader_of(message->at, message->count), &question))
        return error_new("it cannot read the question; run the same version of fprof on both machines");
    setenv("TZ", question.zone, true);
    tzset();
    if (question.wanted & WANTS_OUTPUT)
        return run_command(&question, out);
    return question.wanted & WANTS_KEYS ? list_keys(&question, out) : make_excerpt(&question, out);
}

static bool answer(const struct buffer *question)
{
    scoped(reply) struct reply reply = {0};
    log_capture(&reply.notes);
    scoped(error) struct error *error = make_reply(question, &reply);
    log_capture(NULL);
    reply.answer.failure = error ? error->message : "";
    reply.answer.notes = buffer_text(&reply.notes);
    reply.answer.content = reader_of(reply.content.at, error ? 0 : reply.content.count);
    scoped(vector) struct buffer message = {0};
    host_answer_pack(&reply.answer, &message);
    return message_write(STDOUT_FILENO, &message);
}

struct error *serve(void)
{
    if (isatty(STDIN_FILENO))
        return error_new("serve is what -H runs on the other machine; try `fprofctl ps -H HOST`");
    if (dprintf(STDOUT_FILENO, GREETING "%c", PROTOCOL_VERSION) < 0)
        return error_errno("cannot answer");
    scoped(vector) struct buffer question = {0};
    while (message_read(STDIN_FILENO, QUESTION_SIZE_MAX, &question))
        if (!answer(&question))
            return error_errno("cannot answer");
    return NULL;
}
