#include "daemon/helpers/calls/channel.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "common/clock.h"

enum {
    MESSAGE_MAX = 80 << 20
};

union fd_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

void message_cleanup(struct message *message)
{
    vector_free(&message->bytes);
    fd_cleanup(&message->fd);
}

static struct error *wait_for(int channel, short event, int64_t deadline)
{
    struct timespec left = timespec_from_ns(MAX(deadline - clock_now(CLOCK_MONOTONIC), 0));
    if (ppoll(&(struct pollfd){.fd = channel, .events = event}, 1, deadline == NO_DEADLINE ? NULL : &left, NULL))
        return NULL;
    errno = ETIMEDOUT;
    return error_errno("no answer");
}

static void skip(struct msghdr *message, size_t done)
{
    for (; message->msg_iovlen && done >= message->msg_iov->iov_len; message->msg_iov++, message->msg_iovlen--)
        done -= message->msg_iov->iov_len;
    if (done)
        *message->msg_iov = (struct iovec){(char *)message->msg_iov->iov_base + done, message->msg_iov->iov_len - done};
}

struct error *channel_send(int channel, const struct buffer *bytes, int fd, int64_t deadline)
{
    uint64_t size = bytes->count;
    struct iovec parts[] = {{&size, sizeof(size)}, {bytes->at, bytes->count}};
    union fd_space space = {.header = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2, &space, fd < 0 ? 0 : sizeof(space)};
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(channel, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN)
            return error_errno("cannot send");
        if (sent < 0) {
            TRY(wait_for(channel, POLLOUT, deadline));
            continue;
        }
        skip(&message, (size_t)sent);
        message.msg_controllen = 0;
    }
    return NULL;
}

static struct error *receive_bytes(int channel, void *bytes, size_t size, int *fd, int64_t deadline)
{
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size}, .msg_iovlen = size > 0};
    while (message.msg_iovlen) {
        TRY(wait_for(channel, POLLIN, deadline));
        union fd_space space = {0};
        message.msg_control = &space;
        message.msg_controllen = *fd < 0 ? CMSG_LEN(sizeof(*fd)) : 0; /* the kernel closes what does not fit */
        ssize_t received = recvmsg(channel, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
        if (received < 0 && errno == EAGAIN)
            continue;
        if (received <= 0)
            return error_new("ended without an answer");
        if (space.header.cmsg_type == SCM_RIGHTS && space.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
            memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
        skip(&message, (size_t)received);
    }
    return NULL;
}

struct error *channel_receive(int channel, struct message *out, int64_t deadline)
{
    fd_cleanup(&out->fd);
    out->bytes.count = 0;
    uint64_t size = 0;
    TRY(receive_bytes(channel, &size, sizeof(size), &out->fd, deadline));
    if (size > MESSAGE_MAX)
        return error_new("sent more than %d MB", MESSAGE_MAX >> 20);
    return receive_bytes(channel, vector_extend(&out->bytes, size), size, &out->fd, deadline);
}
