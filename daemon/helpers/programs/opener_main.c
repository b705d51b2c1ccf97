/* fprof-opener: opens files and copies processes' pages for fprofd. It parses nothing beyond a signature. */
#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/process.h"
#include "common/text.h"
#include "daemon/helpers/calls/fingerprint.h"
#include "daemon/helpers/calls/opener.h"

#define PDB_SIGNATURE "BSJB"
#define FUSE_SUPER_MAGIC 0x65735546 /* <linux/magic.h> of Linux 5.14 lacks it */

/* An O_PATH descriptor: until it is known to be a regular file, really opening it could block or work a device. */
static int find_in_root(uint32_t pid, const char *path, unsigned flags)
{
    scoped(memory) char *root_path = pid ? xasprintf("/proc/%u/root", pid) : xstrdup("/");
    scoped(fd) int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int found = -1;
    /* A rename or a mount anywhere, while `..` is resolved, makes the kernel give up. The deadline bounds this. */
    while (root >= 0 && (found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how))) < 0 && errno == EAGAIN)
        ;
    return found;
}

static int find_in_mappings(uint32_t pid, const struct code_range *range)
{
    scoped(memory) char *path = xasprintf("/proc/%u/map_files/%lx-%lx", pid, range->start, range->end);
    return open(path, O_PATH | O_CLOEXEC);
}

/* Takes the O_PATH descriptor. Overlays and btrfs show stat another device than the kernel's, so that is not compared.
 */
static int open_found(int found_fd, const struct file_version *version, bool is_by_path)
{
    scoped(fd) int found = found_fd;
    struct stat file;
    if (found < 0 || fstat(found, &file) || !S_ISREG(file.st_mode))
        return -1;
    if (version && version->size &&
        ((u64)file.st_size != version->size || timespec_to_ns(file.st_mtim) != version->modified))
        return -1;
    if (version && is_by_path && (u32)file.st_ino != (u32)version->inode)
        return -1;
    scoped(memory) char *path = xasprintf("/proc/self/fd/%d", found);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int open_mapped(const struct sighting *sighting, const char *path)
{
    /* The thread goes first: a process whose main thread has exited shows no mappings and no root. */
    const uint32_t pids[] = {sighting->users.tid, sighting->users.pid, sighting->users.parent, 0};
    int fd = -1;
    for (size_t i = 0; i < 2 && fd < 0; i++)
        fd = open_found(find_in_mappings(pids[i], &sighting->range), &sighting->version, false);
    for (size_t i = 0; i < COUNT_OF(pids) && fd < 0; i++)
        fd = open_found(find_in_root(pids[i], path, 0), &sighting->version, true);
    return fd;
}

/* Reading some of the kernel's own files takes their contents away. Those have no blocks, and claim a page at most. */
static bool may_be_debug_file(int found, uid_t binary_owner)
{
    struct stat file;
    return !fstat(found, &file) && file.st_size > 0 && (file.st_blocks || file.st_size > getpagesize()) &&
           (!binary_owner || file.st_uid == binary_owner || file.st_mode & S_IROTH);
}

static int open_debug(const struct open_request *request, const char *path)
{
    scoped(fd) int found = find_in_root(request->sighting.users.pid, path, 0);
    scoped(fd) int fd = may_be_debug_file(found, request->owner) ? open_found(take_fd(&found), NULL, true) : -1;
    char signature[SELFMAG];
    bool is_known = pread(fd, signature, SELFMAG, 0) == SELFMAG &&
                    (!memcmp(signature, ELFMAG, SELFMAG) || !memcmp(signature, PDB_SIGNATURE, SELFMAG));
    return is_known ? take_fd(&fd) : -1;
}

/* Takes the O_PATH descriptor. */
static int open_if_own(const struct open_request *request, int found_fd)
{
    scoped(fd) int found = found_fd;
    struct stat file;
    bool is_own = !fstat(found, &file) && file.st_nlink == 1 && (file.st_uid == request->owner || !file.st_uid);
    return is_own ? open_found(take_fd(&found), NULL, true) : -1;
}

static int open_own(const struct open_request *request, const char *path)
{
    return open_if_own(request, find_in_root(request->sighting.users.pid, path, O_NOFOLLOW));
}

static int open_marked(const struct open_request *request, const char *name)
{
    uint32_t pid = request->sighting.users.pid;
    scoped(memory) char *maps_path = xasprintf("/proc/%u/maps", pid);
    FILE *maps = fopen(maps_path, "re");
    if (!maps)
        return -1;
    int fd = -1;
    scoped(maps_line) struct maps_line line = {0};
    while (fd < 0 && maps_line_read(&line, maps)) {
        const char *path = strchr(line.path, '/');
        if (!path || strcmp(basename(path), name) != 0)
            continue;
        struct code_range range = {.start = line.start, .end = line.end};
        int found = find_in_mappings(pid, &range);
        fd = found < 0 ? open_own(request, path) : open_if_own(request, found);
    }
    fclose(maps);
    return fd;
}

static bool is_on_mount(int fd, const char *path)
{
    struct statx file, mount;
    return !statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) && !statx(AT_FDCWD, path, 0, STATX_MNT_ID, &mount) &&
           file.stx_mnt_id == mount.stx_mnt_id;
}

/* The service has a copy of the machine's mounts, with ids of its own. */
static bool is_on_root_mount(int fd)
{
    return is_on_mount(fd, "/") || is_on_mount(fd, "/proc/1/root");
}

/* Even closing a FUSE file waits for its server, which any user can run, so fprofd gets a copy instead. */
static bool replace_if_fuse(int *fd, size_t copy_max)
{
    struct statfs filesystem;
    if (fstatfs(*fd, &filesystem) || filesystem.f_type != FUSE_SUPER_MAGIC)
        return false;
    scoped(fd) int original = take_fd(fd);
    scoped(fd) int copy = memfd_create("fuse-copy", MFD_CLOEXEC);
    ssize_t copied = 1;
    for (size_t total = 0; copied > 0 && total < copy_max; total += (size_t)copied)
        copied = sendfile(copy, original, NULL, copy_max - total);
    if (!copied)
        *fd = take_fd(&copy);
    return true;
}

/* The buffer gets all those bytes, or none. */
static bool copy_memory(uint32_t tid, uint64_t address, size_t size, struct buffer *out)
{
    vector_reserve(out, size);
    struct iovec ours = {out->at, size}, theirs = {(void *)address, size}; // NOLINT(performance-no-int-to-ptr)
    out->count = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size ? size : 0;
    return out->count;
}

static struct error *send_memory(const struct sighting *sighting)
{
    scoped(vector) struct buffer bytes = {0};
    copy_memory(sighting->users.tid, sighting->range.start, sighting->range.end - sighting->range.start, &bytes);
    return channel_send(HELPER_CHANNEL, &bytes, -1, NO_DEADLINE);
}

static struct error *send_hash(const struct sighting *sighting)
{
    enum {
        PIECE_SIZE = 64 << 10
    };
    scoped(vector) struct buffer piece = {0}, reply = {0};
    uint64_t hash = 0, at = sighting->range.start, end = sighting->range.end;
    for (; at < end && copy_memory(sighting->users.tid, at, MIN(end - at, PIECE_SIZE), &piece); at += piece.count)
        hash = hash_bytes(piece.at, piece.count, hash);
    if (at == end)
        put_struct(&reply, &hash);
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

static void put_mapping(struct sighting sighting, const struct maps_line *line, struct buffer *out)
{
    sighting.range = (struct code_range){line->start, line->end, line->offset, 0};
    sighting.version = (struct file_version){.inode = line->inode};
    scoped(fd) int fd = open_mapped(&sighting, line->path);
    struct stat file;
    if (fstat(fd, &file))
        return;
    sighting.version = (struct file_version){file.st_dev, line->inode, (u64)file.st_size, timespec_to_ns(file.st_mtim)};
    put_struct(out, &sighting);
    buffer_string(out, line->path);
}

static struct error *send_mapping(const struct sighting *sighting)
{
    scoped(memory) char *maps_path = xasprintf("/proc/%u/maps", sighting->users.tid);
    FILE *maps = fopen(maps_path, "re");
    scoped(maps_line) struct maps_line line = {0};
    while (maps && maps_line_read(&line, maps) && line.end <= sighting->range.start)
        ;
    if (maps)
        fclose(maps);
    scoped(vector) struct buffer reply = {0};
    if (line.inode && sighting->range.start - line.start < line.end - line.start)
        put_mapping(*sighting, &line, &reply);
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

static struct error *send_code_mappings(const struct sighting *sighting)
{
    enum {
        LINES_MAX = 65536,
        REPLY_MAX = 256 << 10
    };
    scoped(memory) char *maps_path = xasprintf("/proc/%u/maps", sighting->users.tid);
    scoped(file) FILE *maps = fopen(maps_path, "re");
    scoped(maps_line) struct maps_line line = {0};
    scoped(vector) struct buffer reply = {0};
    for (int i = 0; maps && i < LINES_MAX && reply.count < REPLY_MAX && maps_line_read(&line, maps); i++)
        if (line.is_code && line.inode)
            put_mapping(*sighting, &line, &reply);
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

/* The argument after `-b`, in which CRI-O and Podman tell conmon the bundle. "" if there is none. */
static void read_bundle_argument(int process, char bundle[PATH_MAX])
{
    char arguments[2 * PATH_MAX];
    scoped(fd) int fd = openat(process, "cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, arguments, sizeof(arguments));
    struct reader in = reader_of(arguments, size > 0 ? (size_t)size : 0);
    while (!in.overrun && strcmp(read_string(&in), "-b") != 0)
        ;
    snprintf(bundle, PATH_MAX, "%s", read_string(&in));
}

static struct error *send_bundle(uint32_t pid)
{
    scoped(memory) char *path = xasprintf("/proc/%u", pid), *name = process_name(pid);
    scoped(fd) int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat owner;
    scoped(vector) struct buffer reply = {0};
    if (process < 0)
        return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
    char bundle[PATH_MAX] = "";
    bool is_conmon = !strcmp(name, "conmon");
    if (is_conmon)
        read_bundle_argument(process, bundle);
    else if (strcmp(name, "containerd-shim") != 0 || readlinkat(process, "cwd", bundle, sizeof(bundle) - 1) < 0)
        *bundle = 0;
    if (*bundle == '/' && !fstat(process, &owner)) {
        put_struct(&reply, (&(struct supervisor){owner.st_uid, is_conmon}));
        buffer_string(&reply, bundle);
    }
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

/* Fills `target` with "" if it is no link. */
static void read_link(const char *link, char target[PATH_MAX])
{
    ssize_t size = readlink(link, target, PATH_MAX - 1);
    target[MAX(size, 0)] = 0;
}

static int find_as_process_would(uint32_t pid, const char *path)
{
    if (*path == '/')
        return find_in_root(pid, path, 0);
    scoped(memory) char *link = xasprintf("/proc/%u/%s", pid, *path ? "cwd" : "exe");
    if (!*path)
        return open(link, O_PATH | O_CLOEXEC);
    char folder[PATH_MAX];
    read_link(link, folder);
    scoped(memory) char *whole = xasprintf("%s/%s", folder, path);
    return *folder ? find_in_root(pid, whole, 0) : -1;
}

/* A large file's ends are enough: a binary has its build ID at the start, and a jar has its checksums at the end. */
static uint64_t hash_ends(int fd, off_t size)
{
    enum {
        PIECE_SIZE = 64 << 10,
        END_SIZE = 1 << 20
    };
    scoped(memory) char *piece = xrealloc(NULL, PIECE_SIZE, 1);
    uint64_t hash = (uint64_t)size;
    for (off_t at = 0; at < size;) {
        ssize_t count = pread(fd, piece, PIECE_SIZE, at);
        if (count <= 0)
            return 0;
        hash = hash_bytes(piece, (size_t)count, hash);
        at += count;
        at = at < END_SIZE ? at : MAX(at, size - END_SIZE);
    }
    return hash;
}

static void put_real_path(int found, bool is_folder, struct fingerprint *out)
{
    scoped(memory) char *link = xasprintf("/proc/self/fd/%d", found);
    char target[PATH_MAX];
    read_link(link, target);
    const char *name = basename(target);
    size_t length = strlen(name) - (text_ends_with(name, " (deleted)") ? strlen(" (deleted)") : 0);
    memcpy(out->name, name, MIN(length, sizeof(out->name) - 1));
    length = is_folder ? strlen(target) : (size_t)MAX(name - target - 1, 0);
    if (length < sizeof(out->folder))
        memcpy(out->folder, target, length);
}

static struct error *send_fingerprint(const struct open_request *request, const char *path)
{
    scoped(fd) int found = find_as_process_would(request->sighting.users.pid, path);
    struct fingerprint print = {0};
    struct stat file;
    bool exists = !fstat(found, &file);
    if (exists)
        put_real_path(found, S_ISDIR(file.st_mode), &print);
    if (exists && S_ISREG(file.st_mode)) {
        print.changed = timespec_to_ns(file.st_ctim);
        /* A process can name any file as its script, and the hash of a short secret would give that away. */
        scoped(fd) int fd =
            !*path || may_be_debug_file(found, request->owner) ? open_found(take_fd(&found), NULL, false) : -1;
        print.hash = fd >= 0 ? hash_ends(fd, file.st_size)
                             : hash_step((uint64_t)file.st_size, (uint64_t)timespec_to_ns(file.st_mtim));
    }
    scoped(vector) struct buffer reply = {0};
    put_struct(&reply, &print);
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

static struct error *serve(struct message *message)
{
    struct reader in = message_reader(message);
    struct open_request request;
    get_struct(&in, &request);
    if (request.purpose == READ_MEMORY)
        return send_memory(&request.sighting);
    if (request.purpose == HASH_MEMORY)
        return send_hash(&request.sighting);
    if (request.purpose == FIND_MAPPING)
        return send_mapping(&request.sighting);
    if (request.purpose == LIST_CODE)
        return send_code_mappings(&request.sighting);
    if (request.purpose == FIND_BUNDLE)
        return send_bundle(request.sighting.users.pid);
    const char *path = read_string(&in);
    if (request.purpose == FINGERPRINT)
        return send_fingerprint(&request, path);
    scoped(fd) int fd = request.purpose == OPEN_MAPPED  ? open_mapped(&request.sighting, path)
                        : request.purpose == OPEN_DEBUG ? open_debug(&request, path)
                        : request.purpose == OPEN_OWN   ? open_own(&request, path)
                                                        : open_marked(&request, path);
    scoped(vector) struct buffer reply = {0};
    struct stat file;
    struct opened_file opened = {.owner = fstat(fd, &file) ? (uid_t)-1 : file.st_uid};
    if (fd >= 0 && replace_if_fuse(&fd, request.copy_max)) {
        opened.copied = fstat(fd, &file) ? 0 : (size_t)file.st_size;
    } else if (fd >= 0) {
        opened.is_permanent = is_on_root_mount(fd);
        opened.modified = timespec_to_ns(file.st_mtim);
    }
    put_struct(&reply, &opened);
    return channel_send(HELPER_CHANNEL, &reply, fd, NO_DEADLINE);
}

int main(void)
{
    scoped(message) struct message request = EMPTY_MESSAGE;
    scoped(error) struct error *end = NULL; /* fprofd has gone */
    while (!end && !(end = channel_receive(HELPER_CHANNEL, &request, NO_DEADLINE)))
        end = serve(&request);
    return EXIT_SUCCESS;
}
