/* locked_mappings FILE: freezes the file's filesystem and hangs with a writer on the lock of its mappings. */
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE = 4096
};

/* Its fault waits for the thaw, and keeps the mapping locked meanwhile. */
static void *write_to(void *page)
{
    *(volatile char *)page = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    int fd = argc == 2 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
    volatile char *page =
        ftruncate(fd, SIZE) ? MAP_FAILED : mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pthread_t thread;
    if (page == MAP_FAILED || *page || ioctl(fd, FIFREEZE, 0) || pthread_create(&thread, NULL, write_to, (void *)page))
        return 1;
    sleep(1);
    return munmap((void *)page, SIZE);
}
