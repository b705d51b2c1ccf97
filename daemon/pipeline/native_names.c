#include "daemon/pipeline/native_names.h"

#include "common/budget.h"
#include "common/hash.h"
#include "daemon/helpers/calls/footprint.h"
#include "daemon/pipeline/source_frames.h"

enum {
    HELD_FILES_MAX = 128
};

struct held_file {
    uint32_t handle;
    uint64_t identity;
    int64_t until;
    bool skips_dwarf; /* Its DWARF crashed a worker that held no other file. */
    bool is_broken;   /* It crashed another worker even without its DWARF, or it hung one. */
};

struct native_names {
    struct store_writer *store;
    struct helper worker, opener;
    VECTOR(struct held_file) held;
    uint32_t last_handle;
};

struct naming {
    struct native_names *names;
    const struct binary_loan *binary;
    uint32_t module;
    const uint64_t *offsets;
    size_t done;
};

struct native_names *native_names_new(struct store_writer *store)
{
    struct native_names *names = xcalloc(1, sizeof(*names));
    *names = (struct native_names){store, WORKER, OPENER, .last_handle = 0};
    names->worker.memory_max = budget_share(SHARE_NAMING_WORKER);
    return names;
}

void native_names_free(struct native_names *names)
{
    helper_stop(&names->worker);
    helper_stop(&names->opener);
    vector_free(&names->held);
    free(names);
}

struct module native_module(const struct binary_loan *binary)
{
    enum origin origin = binary->facts.table.is_assembly ? ORIGIN_JIT : ORIGIN_NATIVE;
    return (struct module){origin,
                           basename(binary->path),
                           binary->path,
                           binary->facts.build_id,
                           binary->facts.content_hash,
                           binary->facts.layout};
}

static void store_named(void *context, size_t index, const struct source_frame *frames, size_t count)
{
    struct naming *naming = context;
    store_source_frames(naming->names->store, naming->module, naming->offsets[index], frames, count);
    naming->done = index + 1;
}

static int open_debug_file(void *context, const char *path, unsigned attempt)
{
    struct naming *naming = context;
    const uint32_t roots[] = {0, naming->binary->users.pid, naming->binary->users.parent};
    int fd = attempt < COUNT_OF(roots)
                 ? opener_open_debug(&naming->names->opener, roots[attempt], naming->binary->file.owner, path)
                 : -1;
    errno = attempt < COUNT_OF(roots) ? ENOENT : ERANGE;
    return fd;
}

static void release(struct native_names *names, struct held_file *file)
{
    worker_forget(&names->worker, file->handle);
    vector_remove(&names->held, file);
}

static void release_oldest(struct native_names *names)
{
    struct held_file *oldest = names->held.at;
    vector_each (file, &names->held)
        oldest = file->until < oldest->until ? file : oldest;
    release(names, oldest);
}

/* A worker that is short of memory would name the next file without its debug information. */
static bool is_crowded(const struct native_names *names)
{
    return names->held.count == HELD_FILES_MAX || process_memory(names->worker.pid) > names->worker.memory_max / 2;
}

static struct held_file *hold(struct native_names *names, const struct binary_loan *binary)
{
    uint64_t identity = hash_string(binary->path, binary->facts.content_hash + binary->table);
    struct held_file *found = NULL;
    vector_each (file, &names->held)
        found = file->identity == identity ? file : found;
    if (!found) {
        while (names->held.count && is_crowded(names))
            release_oldest(names);
        vector_push(&names->held, {.handle = ++names->last_handle, .identity = identity});
        found = vector_last(&names->held);
    }
    found->until = clock_now(CLOCK_MONOTONIC) + file_hold_time(binary->file.is_permanent);
    return found;
}

static void ask_less_of(struct held_file *file, const char *path, const struct error *failure)
{
    file->is_broken = file->skips_dwarf || failure->code == ETIMEDOUT;
    file->skips_dwarf = true;
    if (file->is_broken)
        log_line("cannot name the code of %s: %s", path, failure->message);
    else
        log_line("naming %s without its debug information, which is damaged or needs a higher max-memory: %s", path,
                 failure->message);
}

static void ask_worker(struct naming *naming, size_t count)
{
    struct native_names *names = naming->names;
    const struct binary_loan *binary = naming->binary;
    struct held_file *file = hold(names, binary);
    struct name_request request = {file->handle, binary->file.fd,
                                   binary->path, naming->offsets,
                                   count,        {open_debug_file, naming, cache_shelf_files(&binary->shelf)},
                                   BY_OFFSET,    false};
    /* A worker that holds other files may have run out of memory through no fault of this one. */
    for (bool is_alone = names->worker.channel < 0; !file->is_broken; is_alone = true) {
        request.skips_dwarf = file->skips_dwarf;
        scoped(error) struct error *error = worker_name(&names->worker, &request, store_named, naming);
        if (!error)
            return;
        if (is_alone || error->code == ETIMEDOUT)
            ask_less_of(file, binary->path, error);
    }
}

void native_names_add(struct native_names *names, const struct binary_loan *binary, uint32_t module,
                      const uint64_t *offsets, size_t count)
{
    struct naming naming = {names, binary, module, offsets, 0};
    if (binary->file.fd >= 0 && binary->facts.content_hash && !opened_file_is_overwritten(&binary->file))
        ask_worker(&naming, count);
    for (size_t i = naming.done; i < count; i++) {
        scoped(memory) char *name = xasprintf("%s+0x%lx", basename(binary->path), offsets[i]);
        struct function function = {name, "", "", "", .module = module, .is_unnamed = true};
        struct frame frame = {.function = store_add_function(names->store, &function)};
        store_set_location(names->store, &(struct location){module, 1, &frame, offsets[i], binary->facts.content_hash});
    }
}

void native_names_restart(struct native_names *names)
{
    names->held.count = 0;
    helper_stop(&names->worker);
}

void native_names_sweep(struct native_names *names)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = names->held.count; i--;)
        if (names->held.at[i].until < now)
            release(names, &names->held.at[i]);
    /* A rollup comes next. It may double a heap that generated names have filled, and the worker is idle meanwhile. */
    if (!names->held.count || !footprint_lets_heap_double())
        helper_stop(&names->worker);
    helper_stop_if_idle(&names->opener);
}
