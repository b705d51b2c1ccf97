#include "schema/format/set_aside.h"
#include "schema/format/file.h"

#include <dirent.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/text.h"
#include "schema/format/control.h"

DEFINE_CLEANUP(folder, DIR *, closedir)

static bool is_numbered(const char *ending, const char *infix)
{
    if (!ending || !text_starts_with(ending, infix))
        return false;
    const char *number = ending + strlen(infix);
    return *number && !number[strspn(number, "0123456789")];
}

bool is_named_as_damaged(const char *path)
{
    return is_numbered(strrchr(path, '.'), DAMAGED_INFIX);
}

static int compare_newest_first(const void *left, const void *right)
{
    return COMPARE(((const struct aside_file *)right)->written, ((const struct aside_file *)left)->written);
}

static void add_file(struct aside_files *files, const char *database, const char *ending)
{
    scoped(memory) char *path = path_beside_database(database, ending);
    struct stat file;
    if (lstat(path, &file) || !S_ISREG(file.st_mode))
        return;
    uint64_t bytes = 0;
    for (size_t i = 0; i < DATABASE_FILES; i++)
        bytes += size_beside_database(path, database_suffixes[i]);
    vector_push(files, {take(&path), bytes, file.st_mtim.tv_sec * SECOND + file.st_mtim.tv_nsec});
}

void aside_files_list(struct aside_files *out, const char *database)
{
    scoped(memory) char *real = path_beside_database(database, "");
    const char *name = basename(real);
    scoped(memory) char *folder_path = xasprintf("%.*s.", (int)(name - real), real);
    scoped(folder) DIR *folder = opendir(folder_path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *ending = text_starts_with(entry->d_name, name) ? entry->d_name + strlen(name) : NULL;
        if (is_numbered(ending, DAMAGED_INFIX) || is_numbered(ending, ORPHAN_INFIX))
            add_file(out, real, ending);
    }
    vector_sort(out, compare_newest_first);
}

void aside_files_cleanup(struct aside_files *files)
{
    vector_each (file, files)
        free(file->path);
    vector_free(files);
}

uint64_t aside_files_bytes(const struct aside_files *files)
{
    uint64_t bytes = 0;
    vector_each (file, files)
        bytes += file->bytes;
    return bytes;
}

void aside_files_delete_oldest(struct aside_files *files, const char *reason)
{
    scoped(memory) char *path = files->at[--files->count].path;
    bool is_gone = false;
    for (size_t i = 0; i < DATABASE_FILES; i++) {
        scoped(memory) char *part = xasprintf("%s%s", path, database_suffixes[i]);
        is_gone = !unlink(part);
    }
    if (is_gone)
        log_line("deleted %s, as %s", path, reason);
}
