#include "cli/push/stop.h"

#include <signal.h>

#include "common/clock.h"

static sigset_t held;
static bool is_asked;

void stop_signals_hold(void)
{
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_BLOCK, &held, NULL);
}

void sleep_unless_stopped(int64_t duration)
{
    struct timespec timeout = timespec_from_ns(duration);
    is_asked = is_asked || sigtimedwait(&held, NULL, &timeout) > 0;
}

bool stop_is_asked(void)
{
    sleep_unless_stopped(0);
    return is_asked;
}
