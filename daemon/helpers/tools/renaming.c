#include "daemon/helpers/tools/renaming.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/pipeline/source_frames.h"
#include "schema/format/control.h"
#include "schema/model/layout.h"
#include "schema/read/store_reader.h"

#define DELIVERY_DEADLINE (2 * MINUTE)

static struct error *read_names(struct store_reader *store, struct stored_module *module, bool *lacks_files)
{
    scoped(vector) struct ids ids = {0};
    TRY(store_list_locations(store, module->id, &ids));
    vector_each (id, &ids) {
        struct location location;
        struct function function;
        TRY(store_location(store, *id, &location));
        TRY(store_function_name(store, location.frames[0].function, &function));
        vector_push(&module->names,
                    {location.offset, location.frame_count, function.is_unnamed, location.frames[0].file});
        *lacks_files |= !location.frames[0].file;
    }
    return NULL;
}

struct error *stored_modules_read(const char *database, struct stored_modules *out)
{
    control_sync(database);
    scoped(store_reader) struct store_reader *store = NULL;
    scoped(vector) struct ids ids = {0};
    TRY(store_reader_open(database, &store));
    TRY(store_list_modules(store, ORIGIN_NATIVE, &ids));
    vector_each (id, &ids) {
        vector_push(&out->all, {.id = *id});
        struct stored_module *stored = vector_last(&out->all);
        struct module *module = &stored->module;
        bool lacks_files = false;
        TRY(store_module(store, *id, module));
        TRY(read_names(store, stored, &lacks_files));
        const char **texts[] = {&module->name, &module->path, &module->build_id, &module->layout};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            *texts[i] = string_pool_keep(&out->strings, *texts[i]);
        if (!lacks_files || !module->content_hash || !*module->path) {
            vector_free(&stored->names);
            out->all.count--;
        }
    }
    return NULL;
}

void stored_modules_cleanup(struct stored_modules *modules)
{
    vector_each (module, &modules->all)
        vector_free(&module->names);
    vector_free(&modules->all);
    string_pool_free(&modules->strings);
}

/* UINT64_MAX, which is no code, if the layout does not hold the offset. */
static uint64_t address_of(const char *layout, uint64_t offset)
{
    struct code_segment segment;
    return layout_find(layout, offset, &segment) ? offset - segment.offset + segment.address : UINT64_MAX;
}

struct comparison {
    const struct stored_module *module;
    struct buffer *renamings;
    size_t *count;
    bool has_binary;
};

static void keep_if_better(void *context, size_t index, const struct source_frame *frames, size_t count)
{
    struct comparison *comparison = context;
    const struct stored_name *stored = &comparison->module->names.at[index];
    const struct source_frame *outermost = &frames[count - 1];
    if (outermost->is_unnamed && (!stored->is_unnamed || !comparison->has_binary))
        return;
    if ((stored->is_unnamed && !outermost->is_unnamed) || (!stored->has_file && *outermost->file) ||
        count > stored->frame_count) {
        put_renaming(comparison->renamings, comparison->module->id, stored->offset, frames, count);
        ++*comparison->count;
    }
}

struct error *find_renamings(const struct stored_module *stored, struct debug_sources *sources,
                             struct buffer *renamings, size_t *count)
{
    const struct module *module = &stored->module;
    scoped(fd) int fd = opener_open_debug(&sources->opener, 0, 0, module->path);
    struct stat file;
    bool has_binary = debug_sources_inspect(sources, fd).content_hash == module->content_hash && !fstat(fd, &file);
    sources->binary_owner = has_binary ? file.st_uid : (uid_t)-1;
    if (!has_binary) {
        fd_cleanup(&fd);
        fd = debug_sources_open_by_id(sources, module->build_id, module->layout);
    }
    if (fd < 0)
        return NULL;
    scoped(vector) struct offsets positions = {0};
    vector_each (name, &stored->names)
        vector_push(&positions, has_binary ? name->offset : address_of(module->layout, name->offset));
    scoped(helper) struct helper worker = WORKER;
    struct name_request request = {1,
                                   fd,
                                   module->path,
                                   positions.at,
                                   positions.count,
                                   {debug_sources_open, .context = sources},
                                   has_binary ? BY_OFFSET : BY_ADDRESS,
                                   false};
    return worker_name(&worker, &request, keep_if_better, &(struct comparison){stored, renamings, count, has_binary});
}

/* It appears whole, and does not replace one that is waiting. */
static struct error *leave_file(const char *path, const struct buffer *bytes)
{
    scoped(memory) char *temporary = xasprintf("%s.XXXXXX", path);
    scoped(fd) int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_new("cannot write beside the database: %s; use sudo", strerror(errno));
    struct error *error = NULL;
    if (write(fd, bytes->at, bytes->count) != (ssize_t)bytes->count || link(temporary, path))
        error = error_errno("cannot write %s", path);
    unlink(temporary);
    return error;
}

struct error *deliver_renamings(const char *database, const struct buffer *renamings)
{
    if (control_sync(database) == SYNC_NO_DAEMON) {
        scoped(store_writer) struct store_writer *store = NULL;
        TRY(store_writer_open(database, &store));
        store_renamings(store, reader_of(renamings->at, renamings->count));
        return store_commit(store);
    }
    scoped(memory) char *path = renamings_path(database);
    TRY(leave_file(path, renamings));
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + DELIVERY_DEADLINE;
    while (sync_lags(control_sync(database)) && clock_now(CLOCK_MONOTONIC) < deadline)
        sleep(1);
    return unlink(path) ? NULL : error_new("fprofd did not take the new names; see its log, and run this as root");
}
