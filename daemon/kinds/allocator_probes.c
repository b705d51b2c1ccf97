#include "daemon/kinds/allocator_probes.h"

#include <fcntl.h>

#include "common/budget.h"
#include "common/process.h"
#include "common/text.h"
#include "daemon/capture/process_probes.h"
#include "daemon/capture/requirements.h"
#include "daemon/helpers/calls/opener.h"
#include "daemon/helpers/calls/worker.h"
#include "daemon/helpers/heap/functions.h"

static const char *const libraries[] = {"/libjemalloc", "/libtcmalloc", "/libmimalloc",
                                        "/libc.so",     "/libc-2",      "/ld-musl"};

#define AS_ROW(name, form) {#name, form},
static const struct allocator_function {
    const char *name;
    u32 form;
} functions[] = {LIBC_FUNCTIONS(AS_ROW) CXX_OPERATORS(AS_ROW) OPTIONAL_FUNCTIONS(AS_ROW)};

/* Finds a mapping of each library. That of an absent one stays empty. */
static void find_libraries(u32 thread, struct code_range mappings[COUNT_OF(libraries)])
{
    scoped(memory) char *maps_path = xasprintf("/proc/%u/maps", thread);
    scoped(file) FILE *maps = fopen(maps_path, "re");
    scoped(maps_line) struct maps_line line = {0};
    while (maps && maps_line_read(&line, maps)) {
        const char *name = strrchr(line.path, '/');
        for (size_t i = 0; name && i < COUNT_OF(libraries); i++)
            if (text_starts_with(name, libraries[i]) && !mappings[i].end)
                mappings[i] = (struct code_range){.start = line.start, .end = line.end};
    }
}

/* `offsets` has the function's start, and then its returns if it may throw. Those are attached first. */
static void probe_function(struct process_probes *process, const char *path, u32 form,
                           const struct function_offsets *offsets)
{
    process_probes_add(process,
                       (struct uprobe){"on_allocator_call", .path = path, .offset = *offsets->at, .cookie = form});
    struct uprobe at_return = {"on_allocator_return", .path = path, .offset = *offsets->at, .cookie = form & MAY_THROW,
                               .is_at_return = !(form & MAY_THROW)};
    if (form_allocates(form) && at_return.is_at_return)
        process_probes_add(process, at_return);
    for (size_t i = 1; i < offsets->count; i++) {
        at_return.offset = offsets->at[i];
        process_probes_add(process, at_return);
    }
}

static struct error *probe_library(struct process_probes *process, u32 thread, struct code_range mapping)
{
    scoped(helper) struct helper opener = OPENER;
    struct opened_file file;
    TRY(opener_open_mapped(&opener, &(struct sighting){mapping, .users = {.pid = thread, .tid = thread}}, "", &file));
    scoped(fd) int readable = file.fd;
    scoped(memory) char *mapped = xasprintf("/proc/%u/map_files/%lx-%lx", thread, mapping.start, mapping.end);
    int handle = readable < 0 ? -1 : open(mapped, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return error_new("cannot open the library that has malloc");
    const char *path = process_probes_keep_file(process, handle);
    scoped(helper) struct helper worker = WORKER;
    worker.memory_max = budget_share(SHARE_TABLE_WORKER);
    for (const struct allocator_function *function = functions; function < functions + COUNT_OF(functions);
         function++) {
        /* A probe cannot list the blocks that go when such a heap is destroyed, so they would look like leaks. */
        if (function->form & IS_IN_SEPARATE_HEAP)
            continue;
        scoped(vector) struct function_offsets offsets = {0};
        TRY(error_wrap(worker_find_function(&worker, readable, function->name, function->form & MAY_THROW, &offsets),
                       "cannot find %s", function->name));
        if (offsets.count)
            probe_function(process, path, function->form, &offsets);
    }
    return NULL;
}

struct error *allocator_probes_attach(struct probes *probes, u32 pid)
{
    TRY(check_return_probes(pid));
    u32 thread = process_living_thread(pid);
    struct code_range mappings[COUNT_OF(libraries)] = {0};
    find_libraries(thread, mappings);
    struct process_probes *process = process_probes_new(probes, pid, KIND_ID_ALLOC);
    bool has_library = false;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        has_library |= mappings[i].end != 0;
        if (mappings[i].end)
            TRY(error_wrap(probe_library(process, thread, mappings[i]), "PID %u", pid));
    }
    return has_library
               ? process_probes_start(process)
               : error_new(
                     "PID %u uses no shared library for malloc, so its heap cannot be followed; try --kind faults",
                     pid);
}
