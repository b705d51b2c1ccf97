/* One login to a host, with `fprofctl serve` at the other end. Nothing that comes from there is trusted. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

struct ssh {
    const char *host;
    int watched; /* a descriptor; the wait for an answer ends when it hangs up */
    pid_t pid;   /* 0 while it is not logged in */
    int channel, errors;
    struct buffer said; /* on its standard error, and not yet passed on */
    size_t said_in_all;
};

/*
 * Logs in if need be, and gives the host's answer as a message. If it fails, it logs out, and the code is EACCES if a
 * prompt might have helped. Either way, `said` has lines for the user.
 */
struct error *ssh_ask(struct ssh *ssh, bool may_prompt, const struct buffer *question, struct buffer *answer);
/* Logs the lines in `said`. */
void ssh_pass_on(struct ssh *ssh);
