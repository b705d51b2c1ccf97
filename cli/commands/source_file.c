#include "cli/commands/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/text.h"

enum {
    SOURCE_MIB_MAX = 16,
    TAB_WIDTH = 4,
};

void source_file_cleanup(struct source_file *file)
{
    free(take(&file->path));
    vector_free(&file->text);
    vector_free(&file->lines);
}

static void split_lines(struct source_file *file)
{
    for (char *rest = buffer_text(&file->text); rest && *rest;) {
        char *line = strsep(&rest, "\n");
        if (text_ends_with(line, "\r"))
            line[strlen(line) - 1] = 0;
        vector_push(&file->lines, line);
    }
}

/* Whether anyone may pass through all the folders above it. */
static bool is_reachable_by_all(const char *link)
{
    scoped(memory) char *path = realpath(link, NULL);
    struct stat folder;
    for (char *slash; path && (slash = strrchr(path, '/')) != path;) {
        *slash = 0;
        if (stat(path, &folder) || !(folder.st_mode & S_IXOTH))
            return false;
    }
    return path;
}

static struct error *read_source(struct source_file *file)
{
    /* Opening a device can have effects, so the file is checked through a handle that opens nothing. */
    scoped(fd) int handle = open(file->path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return error_errno("%s", file->path);
    /* Files of /proc claim to be empty, and some never end. */
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return error_new("%s is empty or not a regular file", file->path);
    if (status.st_size > SOURCE_MIB_MAX << 20)
        return error_new("%s is larger than %d MiB", file->path, SOURCE_MIB_MAX);
    scoped(memory) char *checked = xasprintf("/proc/self/fd/%d", handle);
    scoped(fd) int fd = open(checked, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, vector_extend(&file->text, (size_t)status.st_size), (size_t)status.st_size);
    if (size < 0)
        return error_errno("%s", file->path);
    file->text.count = (size_t)size;
    if (memchr(file->text.at, 0, file->text.count))
        return error_new("%s is not text", file->path);
    file->is_public |= (status.st_mode & S_IROTH) && is_reachable_by_all(checked);
    file->modified = timespec_to_ns(status.st_mtim);
    file->md5 = md5_of(file->text.at, file->text.count);
    split_lines(file);
    return NULL;
}

static char *find_in_folders(const char *path, const char *const *folders, size_t folder_count)
{
    /* What follows the last `..` cannot leave a folder. */
    for (const char *up; (up = strstr(path, "../"));)
        path = up + strlen("../");
    if (strlen(path) >= PATH_MAX)
        return NULL;
    for (; *(path += strspn(path, "/")); path = strchrnul(path, '/')) {
        for (size_t i = 0; i < folder_count; i++) {
            scoped(memory) char *candidate = xasprintf("%s/%s", folders[i], path);
            struct stat status;
            if (!stat(candidate, &status) && S_ISREG(status.st_mode))
                return take(&candidate);
        }
    }
    return NULL;
}

/* A link in the folder may lead out of it. */
static bool lies_in(const char *path, const char *folder)
{
    scoped(memory) char *file = realpath(path, NULL), *top = realpath(folder, NULL);
    return file && top && text_starts_with(file, top) && file[strlen(top)] == '/';
}

static int64_t birth_of_folder(const char *file)
{
    scoped(memory) char *folder = xasprintf("%.*s", (int)(basename(file) - file), file);
    struct statx status;
    if (statx(AT_FDCWD, folder, 0, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
        return 0;
    return timespec_to_ns((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

struct error *source_file_find(struct source_file *file, const char *path, const char *const *folders,
                               size_t folder_count)
{
    file->path = find_in_folders(path, folders, folder_count);
    for (size_t i = 0; file->path && i < folder_count; i++)
        file->is_public |= lies_in(file->path, folders[i]);
    file->is_in_given_folder = file->path;
    if (!file->path)
        file->path = xstrdup(path);
    file->folder_made = birth_of_folder(file->path);
    return read_source(file);
}

void source_file_append_line(const struct source_file *file, size_t line, struct buffer *out)
{
    size_t start = out->count;
    for (const char *at = file->lines.at[line - 1]; *at; at++) {
        if (*at == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - (out->count - start) % TAB_WIDTH), "");
        else
            buffer_append(out, at, 1);
    }
}
