#include "cli/commands/staged_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/memory.h"

static struct error *check_target(const char *target)
{
    struct stat status;
    if (lstat(target, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file; give -o the name of one", target);
    /* `record -o prog -- ./prog` is an easy slip. */
    if (status.st_mode & S_IXUSR)
        return error_new("%s is a program; give -o another name", target);
    scoped(memory) char *log = xasprintf("%s-wal", target);
    /* SQLite would apply the old database's log to the new file. */
    if (!access(log, F_OK))
        return error_new("%s is a database in use, or was not closed; give -o another name", target);
    return NULL;
}

struct error *staged_file_open(struct staged_file *file, const char *target)
{
    if (target)
        TRY(check_target(target));
    const char *temporary = getenv("TMPDIR");
    scoped(memory) char *copy = xstrdup(target ? target : "");
    const char *parent = target ? dirname(copy) : temporary && *temporary ? temporary : P_tmpdir;
    scoped(memory) char *folder = xasprintf("%s/.fprof-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_new("cannot write in %s: %s; choose another place with %s", parent, strerror(errno),
                         target ? "-o" : "TMPDIR");
    file->path = xasprintf("%s/fprof", folder);
    file->folder = take(&folder);
    file->target = target;
    return NULL;
}

/* -1, which chown takes as no change, unless root runs this through sudo. */
static unsigned sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text && !geteuid() ? (unsigned)strtoul(text, NULL, 10) : -1U;
}

struct error *staged_file_commit(struct staged_file *file)
{
    scoped(fd) int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0600) < 0 || fsync(fd) < 0)
        return error_errno("cannot write %s", file->target);
    /* Some filesystems have no owners, which is no reason to lose the file. */
    if (fchown(fd, sudo_id("SUDO_UID"), sudo_id("SUDO_GID")) < 0)
        log_line("%s stays root's: %s", file->target, strerror(errno));
    return rename(file->path, file->target) < 0 ? error_errno("cannot write %s", file->target) : NULL;
}

/* Safe in a signal handler, which readdir is not. */
static void remove_folder(const char *folder)
{
    scoped(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; fd >= 0 && (size = getdents64(fd, entries, sizeof(entries))) > 0;)
        for (char *at = entries; at < entries + size; at += ((struct dirent64 *)at)->d_reclen)
            unlinkat(fd, at + offsetof(struct dirent64, d_name), 0);
    rmdir(folder);
}

static const char *volatile folder_to_drop;

static void drop_and_end(int number)
{
    if (folder_to_drop)
        remove_folder(folder_to_drop);
    raise(number);
}

void staged_file_drop_at_signals(const struct staged_file *file)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
    folder_to_drop = file->folder;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = drop_and_end, .sa_flags = SA_RESETHAND}, NULL);
    }
}

void staged_file_cleanup(struct staged_file *file)
{
    if (file->folder)
        remove_folder(file->folder);
    if (file->folder == folder_to_drop)
        folder_to_drop = NULL;
    free(take(&file->folder));
    free(take(&file->path));
}
