/* A helper process that starts on its first request, and is killed when it fails or is late. */
#pragma once

#include "daemon/helpers/calls/channel.h"

struct helper {
    const char *program;
    int channel, pidfd; /* -1 while it is not running */
    bool was_used;
    pid_t pid;
    size_t memory_max; /* its one argument, unless it is 0 */
};

#define HELPER(name) ((struct helper){name, -1, -1, false, 0, 0})

struct error *helper_call(struct helper *helper, const struct buffer *request, int fd, struct message *reply,
                          int64_t deadline);
/* Its two halves. */
struct error *helper_send(struct helper *helper, const struct buffer *request, int fd, int64_t deadline);
struct error *helper_receive(struct helper *helper, struct message *reply, int64_t deadline);
void helper_stop(struct helper *helper);
#define helper_cleanup helper_stop
/* Stops a helper that has had no request since the last call. */
void helper_stop_if_idle(struct helper *helper);
