#include "cli/commands/staged_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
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

void staged_file_cleanup(struct staged_file *file)
{
    int fd = file->folder ? open(file->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder) {
        for (struct dirent *entry; (entry = readdir(folder));)
            unlinkat(fd, entry->d_name, 0);
        closedir(folder);
        rmdir(file->folder);
    }
    free(take(&file->folder));
    free(take(&file->path));
}
