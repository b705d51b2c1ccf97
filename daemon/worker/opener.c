#include "daemon/worker/opener.h"

#include "common/clock.h"

#define OPEN_DEADLINE (2 * SECOND)

static struct error *request_open(struct helper *opener, const struct open_request *request, const char *path,
                                  struct opened_file *out)
{
    *out = (struct opened_file){.fd = -1};
    scoped(vector) struct buffer bytes = {0};
    put_struct(&bytes, request);
    buffer_string(&bytes, path);
    scoped(message) struct message reply = EMPTY_MESSAGE;
    TRY(helper_call(opener, &bytes, -1, &reply, clock_now(CLOCK_MONOTONIC) + OPEN_DEADLINE));
    struct reader in = message_reader(&reply);
    get_struct(&in, out);
    out->fd = take_fd(&reply.fd);
    return NULL;
}

struct error *opener_open_mapped(struct helper *opener, const struct sighting *sighting, const char *path,
                                 struct opened_file *out)
{
    return request_open(opener, &(struct open_request){*sighting, true, 0}, path, out);
}

int opener_open_debug(struct helper *opener, uint32_t pid, uid_t binary_owner, const char *path)
{
    struct opened_file opened;
    struct open_request request = {.sighting.users.pid = pid, .binary_owner = binary_owner};
    error_report(error_wrap(request_open(opener, &request, path, &opened), "cannot open %s", path));
    return opened.fd;
}
