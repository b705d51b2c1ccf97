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
    *out = (struct opened_file){take_fd(&reply.fd), read_u8(&in)};
    return NULL;
}

struct error *opener_open_mapped(struct helper *opener, const struct sighting *sighting, const char *path,
                                 struct opened_file *out)
{
    return request_open(opener, &(struct open_request){*sighting, true}, path, out);
}

int opener_open_elf(struct helper *opener, uint32_t pid, const char *path)
{
    struct opened_file opened;
    error_report(error_wrap(request_open(opener, &(struct open_request){.sighting.users.pid = pid}, path, &opened),
                            "cannot open %s", path));
    return opened.fd;
}
