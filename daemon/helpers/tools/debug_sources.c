#include "daemon/helpers/tools/debug_sources.h"

#include <fts.h>

#include "common/hash.h"
#include "common/text.h"

#define BY_BUILD_ID "/usr/lib/debug/.build-id/"

struct file_facts debug_sources_inspect(struct debug_sources *sources, int fd)
{
    struct inspection inspection = {.reply = EMPTY_MESSAGE};
    scoped(error) struct error *error = fd < 0 ? NULL : worker_inspect(&sources->inspector, fd, &inspection);
    message_cleanup(&inspection.reply);
    return error ? (struct file_facts){0} : inspection.facts;
}

static void index_file(struct debug_sources *sources, const char *path)
{
    scoped(fd) int fd = opener_open_debug(&sources->opener, 0, 0, path);
    struct file_facts facts = debug_sources_inspect(sources, fd);
    if (*facts.build_id && (facts.has_dwarf || (facts.has_symbol_table && !id_map_get(&sources->path_of_build_id,
                                                                                      hash_string(facts.build_id, 0)))))
        id_map_set(&sources->path_of_build_id, hash_string(facts.build_id, 0),
                   string_pool_intern(&sources->paths, path));
}

struct error *debug_sources_add_folder(struct debug_sources *sources, const char *folder)
{
    char *real = realpath(folder, NULL);
    if (!real)
        return error_errno("cannot read the debug directory %s", folder);
    vector_push(&sources->folders, real);
    FTS *walk = fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_errno("cannot read the debug directory %s", folder);
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            index_file(sources, entry->fts_path);
    fts_close(walk);
    return NULL;
}

void debug_sources_cleanup(struct debug_sources *sources)
{
    helper_stop(&sources->opener);
    helper_stop(&sources->inspector);
    vector_each (folder, &sources->folders)
        free(*folder);
    vector_free(&sources->folders);
    string_pool_free(&sources->paths);
    id_map_free(&sources->path_of_build_id);
}

static int open_by_id(struct debug_sources *sources, const char *path, bool may_download)
{
    char build_id[BUILD_ID_TEXT_SIZE] = "";
    if (sscanf(path, BY_BUILD_ID "%2[0-9a-f]/%126[0-9a-f]", build_id, build_id + 2) != 2)
        return -1;
    if (may_download)
        return sources->download ? sources->download(build_id) : -1;
    uint32_t known = id_map_get(&sources->path_of_build_id, hash_string(build_id, 0));
    return known ? opener_open_debug(&sources->opener, 0, 0, string_pool_text(&sources->paths, known)) : -1;
}

int debug_sources_open(void *context, const char *path, unsigned attempt)
{
    enum {
        BY_ID_IN_FOLDERS,
        IN_OUR_ROOT,
        IN_ITS_ROOT,
        BY_NAME_IN_FOLDERS
    };
    struct debug_sources *sources = context;
    size_t last = BY_NAME_IN_FOLDERS + sources->folders.count;
    int fd = -1;
    if (attempt == BY_ID_IN_FOLDERS || attempt == last) {
        fd = open_by_id(sources, path, attempt == last);
    } else if (attempt == IN_OUR_ROOT || (attempt == IN_ITS_ROOT && sources->pid)) {
        fd =
            opener_open_debug(&sources->opener, attempt == IN_ITS_ROOT ? sources->pid : 0, sources->binary_owner, path);
    } else if (attempt >= BY_NAME_IN_FOLDERS && attempt < last) {
        scoped(memory) char *named =
            xasprintf("%s/%s", sources->folders.at[attempt - BY_NAME_IN_FOLDERS], basename(path));
        fd = opener_open_debug(&sources->opener, 0, 0, named);
    }
    errno = attempt > last ? ERANGE : ENOENT;
    return fd;
}

/* A build ID can be set by hand. Each segment's `+SIZE@ADDRESS` must agree too; a debug file has other offsets. */
static bool is_same_layout(const char *a, const char *b)
{
    for (size_t length = 1; length; a += length, b += length) {
        a = strchrnul(a, '+');
        b = strchrnul(b, '+');
        length = strcspn(a, " ");
        if (length != strcspn(b, " ") || memcmp(a, b, length) != 0)
            return false;
    }
    return true;
}

int debug_sources_open_by_id(struct debug_sources *sources, const char *build_id, const char *layout)
{
    if (strlen(build_id) <= 2)
        return -1;
    scoped(memory) char *path = xasprintf(BY_BUILD_ID "%.2s/%s.debug", build_id, build_id + 2);
    for (unsigned attempt = 0;; attempt++) {
        scoped(fd) int fd = debug_sources_open(sources, path, attempt);
        if (fd < 0 && errno == ERANGE)
            return -1;
        struct file_facts facts = debug_sources_inspect(sources, fd);
        if (!strcmp(facts.build_id, build_id) && is_same_layout(facts.layout, layout))
            return take_fd(&fd);
    }
}
