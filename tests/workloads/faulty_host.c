/*
 * Preloaded into fprofd, to give it a worse machine than this one.
 *
 * FAULT_RELEASE, FAULT_VERSION: what uname says.
 * FAULT_NO_SETRLIMIT: limits cannot be changed.
 * FAULT_WRITE=N: the Nth of SQLite's writes, syncs and truncations fails with errno FAULT_ERRNO, or with 0 kills the
 * process half-way through. It says so on standard error.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *system)
{
    syscall(SYS_uname, system);
    if (getenv("FAULT_RELEASE")) {
        snprintf(system->release, sizeof(system->release), "%s", getenv("FAULT_RELEASE"));
        snprintf(system->version, sizeof(system->version), "%s", getenv("FAULT_VERSION"));
    }
    return 0;
}

int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    errno = EPERM;
    return getenv("FAULT_NO_SETRLIMIT") ? -1 : (int)syscall(SYS_prlimit64, 0, resource, limit, NULL);
}

static bool is_its_turn(void)
{
    static int writes;
    return getenv("FAULT_WRITE") && ++writes == atoi(getenv("FAULT_WRITE"));
}

static int fail(void)
{
    fputs("fault injected\n", stderr);
    errno = atoi(getenv("FAULT_ERRNO"));
    if (!errno)
        raise(SIGKILL);
    return -1;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    bool fails = is_its_turn();
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, fails ? size / 2 : size, offset);
    return fails ? fail() : written;
}

int fdatasync(int fd)
{
    return is_its_turn() ? fail() : (int)syscall(SYS_fdatasync, fd);
}

int fsync(int fd)
{
    return is_its_turn() ? fail() : (int)syscall(SYS_fsync, fd);
}

int ftruncate64(int fd, off64_t size)
{
    return is_its_turn() ? fail() : (int)syscall(SYS_ftruncate, fd, size);
}
