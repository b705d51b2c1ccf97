#include "cli/render/screen.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "common/progress.h"

#define DEFAULT_PAGER "if command -v less >/dev/null; then exec less; else exec cat; fi"

enum {
    SEND_SIZE = 60 * 1024,
    DEFAULT_WIDTH = 80,
    SHELL_NOT_FOUND = 127,
};

bool screen_is_terminal(void)
{
    return isatty(STDOUT_FILENO);
}

unsigned screen_width(void)
{
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return 0;
    return size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

static const char *pager_command(void)
{
    const char *command = getenv("FPROF_PAGER");
    if (!command)
        command = getenv("PAGER");
    return command ? command : DEFAULT_PAGER;
}

static void start_pager(struct screen *screen)
{
    if (!*pager_command())
        return;
    /* As systemctl does: pass colour, leave if one screen is enough, and offer no shell under sudo. */
    scoped(memory) char *options = xasprintf("%s -FRXK", getenv("LESS") ? getenv("LESS") : "");
    setenv("LESS", options, true);
    setenv("LESSCHARSET", "utf-8", false);
    if (getenv("SUDO_UID"))
        setenv("LESSSECURE", "1", true);
    FILE *pager = popen(pager_command(), "we"); /* NOLINT(cert-env33-c): $PAGER is a shell command */
    if (!pager)
        return;
    screen->file = pager;
    /* The pager decides when to end. If fprofctl left first, the shell and the pager would both read the terminal. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
}

void screen_open(struct screen *screen, bool wants_pager)
{
    progress_stop();
    *screen = (struct screen){.file = stdout, .width = screen_width()};
    if (!screen->width)
        return;
    const char *terminal = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    if (!terminal || !strcmp(terminal, "dumb"))
        return;
    screen->has_colour = !no_colour || !*no_colour;
    if (wants_pager)
        start_pager(screen);
}

static void send_text(struct screen *screen)
{
    for (size_t sent = 0; sent < screen->text.count && !screen->write_error;) {
        ssize_t size = write(fileno(screen->file), screen->text.at + sent, screen->text.count - sent);
        if (size >= 0)
            sent += (size_t)size;
        else if (errno != EINTR)
            screen->write_error = errno;
    }
    screen->text.count = 0;
}

void screen_end_line(struct screen *screen)
{
    buffer_put(&screen->text, "\n");
    if (screen->file && screen->text.count >= SEND_SIZE)
        send_text(screen);
}

struct error *screen_close(struct screen *screen)
{
    send_text(screen);
    vector_free(&screen->text);
    if (screen->file != stdout) {
        int status = pclose(screen->file);
        if (WIFEXITED(status) && WEXITSTATUS(status) == SHELL_NOT_FOUND)
            return error_new("cannot run the pager '%s'; set PAGER, or pass --no-pager", pager_command());
    }
    errno = screen->write_error;
    return errno && errno != EPIPE ? error_errno("cannot write the output") : NULL;
}
