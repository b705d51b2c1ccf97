#include "daemon/pipeline/source_frames.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "schema/format/control.h"

enum {
    RENAMINGS_MAX = 1 << 30
};

uint32_t store_source_frames(struct store_writer *store, uint32_t module, uint64_t offset,
                             const struct source_frame *frames, size_t count)
{
    struct frame stored[INLINE_DEPTH_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &frames[count - 1 - i];
        struct function function = {frame->name,
                                    frame->instance,
                                    frame->linkage_name,
                                    frame->namespace_name,
                                    module,
                                    store_add_file(store, frame->definition_file),
                                    frame->definition_line,
                                    frame->is_unnamed};
        stored[i] =
            (struct frame){store_add_function(store, &function), store_add_file(store, frame->file), frame->line};
        store_add_source_md5(store, module, stored[i].file, frame->file_md5);
    }
    return store_set_location(store, &(struct location){module, (uint32_t)count, stored, offset, false});
}

void put_renaming(struct buffer *out, uint32_t module, uint64_t offset, const struct source_frame *frames, size_t count)
{
    buffer_uleb(out, module);
    buffer_uleb(out, offset);
    put_source_frames(out, frames, count);
}

void store_renamings(struct store_writer *store, struct reader renamings)
{
    struct source_frame frames[INLINE_DEPTH_MAX];
    for (;;) {
        uint32_t module = (uint32_t)read_uleb(&renamings);
        uint64_t offset = read_uleb(&renamings);
        size_t count = get_source_frames(&renamings, frames);
        if (!count)
            return;
        if (store_find_location(store, module, offset))
            store_source_frames(store, module, offset, frames, count);
    }
}

char *renamings_path(const char *database)
{
    return path_beside_database(database, ".names");
}

bool store_waiting_renamings(struct store_writer *store, const char *path)
{
    scoped(fd) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_size > RENAMINGS_MAX ||
        (file.st_uid && file.st_uid != geteuid()))
        return false;
    scoped(memory) void *bytes = xrealloc(NULL, (size_t)file.st_size, 1);
    if (read(fd, bytes, (size_t)file.st_size) != file.st_size)
        return false;
    store_renamings(store, reader_of(bytes, (size_t)file.st_size));
    return true;
}
