#include "schema/control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/memory.h"
#include "schema/access.h"

enum {
    REPLY_TIMEOUT_MS = 1000,
    BACKLOG = 128
};

char *path_beside_database(const char *database, const char *suffix)
{
    scoped(memory) char *real = realpath(database, NULL);
    return xasprintf("%s%s", real ? real : database, suffix);
}

static char *socket_path(const char *database)
{
    return path_beside_database(database, ".sock");
}

/* A socket's address holds 107 bytes, so it goes through a descriptor of its folder, which the caller closes. */
static int socket_address(const char *path, struct sockaddr_un *address)
{
    const char *name = basename(path);
    scoped(memory) char *folder_path = xasprintf("%.*s.", (int)(name - path), path);
    int folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s", folder, name) >=
        (int)sizeof(address->sun_path)) {
        fd_cleanup(&folder);
        errno = ENAMETOOLONG;
    }
    return folder;
}

enum sync_result control_sync(const char *database)
{
    scoped(memory) char *path = socket_path(database);
    struct sockaddr_un address;
    scoped(fd) int folder = socket_address(path, &address);
    scoped(fd) int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (folder < 0 || connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)))
        return errno == EAGAIN ? SYNC_NO_REPLY : SYNC_NO_DAEMON;
    char committed = 0;
    if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, REPLY_TIMEOUT_MS) > 0 &&
        read(connection, &committed, 1) == 1 && committed)
        return SYNC_DONE;
    return SYNC_NO_REPLY;
}

static void remove_socket(const char *path)
{
    struct stat file;
    if (!lstat(path, &file) && S_ISSOCK(file.st_mode))
        unlink(path);
}

struct error *control_listen(const char *database, int *listener)
{
    scoped(memory) char *path = socket_path(database);
    remove_socket(path);
    struct sockaddr_un address;
    scoped(fd) int folder = socket_address(path, &address);
    scoped(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (folder < 0 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
        chmod(path, access_is_for_group() ? 0660 : 0600) || listen(fd, BACKLOG))
        return error_errno("cannot listen on %s", path);
    *listener = take_fd(&fd);
    return NULL;
}

void control_reply(int connection, bool committed)
{
    send(connection, &(char){(char)committed}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(connection);
}

void control_remove(const char *database)
{
    scoped(memory) char *path = socket_path(database);
    remove_socket(path);
}
