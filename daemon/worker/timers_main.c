/* fprof-timers: opens cpu-clock events for fprofd. */
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "daemon/worker/sandbox/sandbox.h"
#include "daemon/worker/timer_source.h"

static struct error *serve(const struct message *message)
{
    struct reader in = message_reader(message);
    struct timer_request request;
    get_struct(&in, &request);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)request.period,
        .disabled = 1,
    };
    scoped(fd) int event = (int)syscall(SYS_perf_event_open, &attributes, -1, (int)request.cpu, -1, 0);
    int code = event < 0 ? errno : 0;
    scoped(vector) struct buffer reply = {0};
    put_struct(&reply, &code);
    return channel_send(HELPER_CHANNEL, &reply, event, NO_DEADLINE);
}

int main(void)
{
    if (error_report(sandbox_enter_for_timers()))
        return EXIT_FAILURE;
    scoped(message) struct message request = EMPTY_MESSAGE;
    scoped(error) struct error *end = NULL; /* fprofd has gone */
    while (!end && !(end = channel_receive(HELPER_CHANNEL, &request, NO_DEADLINE)))
        end = serve(&request);
    _exit(EXIT_SUCCESS); /* a sanitizer's exit handlers cannot run in the sandbox */
}
