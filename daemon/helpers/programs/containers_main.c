/* fprof-containers: reads a container's names from the runtime's file that it is lent, inside a sandbox. */
#include <jansson.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/binary/containers/container_record.h"
#include "daemon/helpers/calls/channel.h"
#include "daemon/helpers/sandbox/sandbox.h"

enum {
    MEMORY_MAX = 8 * CONTAINER_JSON_MAX
};

static struct error *serve(const struct message *request)
{
    struct reader in = message_reader(request);
    struct container_query query;
    get_struct(&in, &query);
    struct container_record record = {0};
    struct stat file;
    size_t size = fstat(request->fd, &file) ? 0 : (size_t)file.st_size;
    /* containerd's database can be large, and a look-up touches a few pages of it. */
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, request->fd, 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        container_record_read(reader_of(bytes, size), &query, &record);
        munmap(bytes, size);
    }
    scoped(vector) struct buffer reply = {0};
    put_struct(&reply, &record);
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

int main(void)
{
    json_object_seed(0); /* It opens /dev/urandom. */
    sandbox_limit_memory(MEMORY_MAX);
    if (error_report(sandbox_enter()))
        return EXIT_FAILURE;
    for (;;) {
        scoped(message) struct message request = EMPTY_MESSAGE;
        if (channel_receive(HELPER_CHANNEL, &request, NO_DEADLINE) || serve(&request))
            _exit(EXIT_SUCCESS);
    }
}
