/* kernel_waits ring|mappings: a wait that the kernel's own account of it would misname. Exits with 2 if it cannot. */
#define _GNU_SOURCE
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum {
    ROUNDS = 20,
    TURN_MICROSECONDS = 20000,
    MAPPING_SIZE = 64 << 20,
};

static int sockets[2];
static volatile int is_done;

static void *answer_slowly(void *unused)
{
    while (!usleep(TURN_MICROSECONDS) && write(sockets[1], "", 1) > 0)
        ;
    return unused;
}

NOINLINE static void awaits_ring(int ring)
{
    if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0)
        abort();
}

/* The kernel counts this as a wait for I/O, as it does whenever the ring has a request. */
static int poll_through_ring(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), access = PROT_READ | PROT_WRITE;
    if (ring < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 2;
    char *queues = mmap(NULL, layout.sq_off.array + sizeof(unsigned), access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, sizeof(*request), access, MAP_SHARED, ring, IORING_OFF_SQES);
    pthread_create(&(pthread_t){0}, NULL, answer_slowly, NULL);
    for (unsigned round = 1; round <= ROUNDS; round++) {
        *request = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = sockets[0], .poll_events = POLLIN};
        *(unsigned *)(queues + layout.sq_off.tail) = round;
        awaits_ring(ring);
        *(unsigned *)(queues + layout.cq_off.head) = round;
        if (read(sockets[0], &(char){0}, 1) < 0)
            return 1;
    }
    return 0;
}

NOINLINE static void wants_mappings(void *page, int access)
{
    if (mprotect(page, 1, access))
        abort();
}

static void *change_mapping(void *page)
{
    for (int is_readable = 0; !is_done; is_readable = !is_readable) {
        wants_mappings(page, is_readable ? PROT_READ : PROT_NONE);
        usleep(100);
    }
    return NULL;
}

/* The kernel holds the lock on a process's mappings while it fills one. */
static int contend_for_mappings(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    pthread_t thread;
    pthread_create(&thread, NULL, change_mapping, mmap(NULL, 1, PROT_READ, flags, -1, 0));
    for (int round = 0; round < ROUNDS; round++)
        munmap(mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, -1, 0), MAPPING_SIZE);
    is_done = 1;
    return pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    return argc > 1 && !strcmp(argv[1], "ring") ? poll_through_ring() : contend_for_mappings();
}
