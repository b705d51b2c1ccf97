/* fprof-worker: builds unwind tables and names code, from descriptors that it is given, inside a sandbox. */
#include <malloc.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "daemon/binary/dotnet/assembly.h"
#include "daemon/binary/dotnet/bundle.h"
#include "daemon/binary/elf/debug_section.h"
#include "daemon/binary/elf/go_table.h"
#include "daemon/helpers/calls/worker.h"
#include "daemon/helpers/programs/returns.h"
#include "daemon/helpers/sandbox/sandbox.h"
#include "daemon/runtimes/runtime.h"
#include "daemon/runtimes/thread_locals.h"

enum {
    MMAP_THRESHOLD = 256 << 10,
    CACHED_FILE_SIZE_MIN = 512 << 10,
};

struct open_file {
    uint32_t handle;
    struct symbolizer *symbolizer;
    struct assembly *assembly; /* instead */
    struct bundle *bundle;     /* besides */
};

struct open_files {
    VECTOR_FIELDS(struct open_file);
};

static int ask_for_descriptor(struct message *message)
{
    if (channel_send(HELPER_CHANNEL, &message->bytes, -1, NO_DEADLINE) ||
        channel_receive(HELPER_CHANNEL, message, NO_DEADLINE))
        _exit(EXIT_SUCCESS);
    struct reader in = message_reader(message);
    errno = (int)read_uleb(&in);
    return take_fd(&message->fd);
}

static int ask_for_file(void *context __attribute__((unused)), const char *path, unsigned attempt)
{
    scoped(message) struct message message = EMPTY_MESSAGE;
    buffer_uleb(&message.bytes, REPLY_NEEDS_FILE);
    buffer_uleb(&message.bytes, attempt);
    buffer_string(&message.bytes, path);
    return ask_for_descriptor(&message);
}

static int ask_for_cache(void *context __attribute__((unused)), uint64_t key, size_t size)
{
    scoped(message) struct message message = EMPTY_MESSAGE;
    buffer_uleb(&message.bytes, REPLY_NEEDS_CACHE);
    buffer_uleb(&message.bytes, key);
    buffer_uleb(&message.bytes, size);
    return ask_for_descriptor(&message);
}

static struct cache_files read_cache(struct reader *request)
{
    return (struct cache_files){.open = read_uleb(request) ? ask_for_cache : NULL};
}

static void describe_layout(const struct elf_file *file, char *layout)
{
    scoped(vector) struct buffer text = {0};
    vector_each (segment, &file->segments) {
        if (segment->p_flags & PF_X)
            buffer_printf(&text, "%s%lx+%lx@%lx", text.count ? " " : "", segment->p_offset, segment->p_memsz,
                          segment->p_vaddr);
        if (text.count < LAYOUT_TEXT_SIZE)
            memcpy(layout, buffer_text(&text), text.count);
    }
}

static void inspect_assembly(int fd, bool skips_table, struct file_facts *facts, struct built_table *built)
{
    scoped(assembly) struct assembly *assembly = assembly_open(fd, "", NULL);
    facts->is_ready_to_run = !assembly && has_precompiled_code(fd);
    if (!assembly)
        return;
    if (!skips_table)
        assembly_build_table(assembly, built);
    facts->table = built->table;
    facts->table.is_assembly = true;
    facts->content_hash = assembly_content_hash(assembly) | 1;
}

static void build_table(int fd, const struct elf_file *file, struct built_table *built)
{
    scoped(bundle) struct bundle *bundle = bundle_open(fd, "", NULL);
    if (bundle)
        bundle_build_table(bundle, built);
    else
        table_build(file, built);
}

static void inspect_elf(int fd, const struct elf_file *file, bool skips_table, struct file_facts *facts,
                        struct built_table *built)
{
    if (!skips_table)
        build_table(fd, file, built);
    facts->table = built->table;
    facts->has_v8 = built->has_v8;
    runtime_recognise(file, &facts->runtime);
    facts->is_unknown_interpreter = !facts->runtime.kind && runtime_is_interpreter(file);
    describe_layout(file, facts->layout);
    GElf_Shdr header;
    facts->has_dwarf = debug_section_exists(file, ".debug_info") || debug_section_exists(file, ".debug_str");
    facts->has_unknown_go_table = go_table_is_unknown(file);
    facts->has_symbol_table = elf_file_section(file, ".symtab", &header);
    memcpy(facts->build_id, file->build_id, sizeof(facts->build_id));
}

/* A large file's hash leaves out its code, and a build may fix its time. No program can choose the time of change. */
static uint64_t cache_key_of(int fd, uint64_t content_hash)
{
    struct stat status = {0};
    fstat(fd, &status);
    return hash_bytes(&status.st_ctim, sizeof(status.st_ctim), content_hash);
}

/* The cache has the whole reply. */
static void inspect(int fd, struct reader *in, struct buffer *reply)
{
    bool skips_table = read_uleb(in);
    struct cache_files cache = read_cache(in);
    struct file_facts facts;
    memset(&facts, 0, sizeof(facts));
    scoped(elf_file) struct elf_file *file = NULL;
    scoped(error) struct error *not_elf = elf_file_open(fd, &file);
    facts.content_hash = not_elf ? 0 : elf_file_content_hash(file) | 1;
    bool is_cached = !not_elf && !skips_table && reader_left(&file->bytes) >= CACHED_FILE_SIZE_MIN;
    scoped(cached_bytes) struct cached_bytes cached = {0};
    uint64_t key = cache_key_of(fd, facts.content_hash), shortages = debug_section_shortages();
    if (is_cached && cached_bytes_find(&cache, key, &cached)) {
        buffer_append(reply, cached.at, cached.size);
        return;
    }
    scoped(built_table) struct built_table built = {0};
    if (not_elf)
        inspect_assembly(fd, skips_table, &facts, &built);
    else
        inspect_elf(fd, file, skips_table, &facts, &built);
    size_t start = reply->count;
    put_struct(reply, &facts);
    buffer_append(reply, built.words.at, built.words.count * sizeof(*built.words.at));
    bool is_whole = shortages == debug_section_shortages();
    if (is_cached && is_whole && cached_bytes_create(&cache, key, reply->count - start, &cached)) {
        memcpy(cached.at, reply->at + start, cached.size);
        cached_bytes_seal(&cached);
    }
}

static void analyse(struct reader window, struct buffer *reply)
{
    struct code_page page;
    code_page_analyse(window, &page);
    put_struct(reply, &page);
}

static struct error *find_function(int fd, struct reader *in, struct buffer *reply)
{
    const char *name = read_string(in);
    scoped(elf_file) struct elf_file *file = NULL;
    TRY(elf_file_open(fd, &file));
    GElf_Sym symbol = runtime_symbol(file, name);
    uint64_t offset = 0;
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !elf_file_code_offset(file, symbol.st_value, &offset))
        return NULL;
    buffer_uleb(reply, offset);
    if (read_uleb(in))
        returns_append(file, symbol.st_value, reply);
    return NULL;
}

static struct error *find_variable(int fd, struct reader *in, struct buffer *reply)
{
    scoped(elf_file) struct elf_file *file = NULL;
    TRY(elf_file_open(fd, &file));
    struct thread_local_variable variable;
    memset(&variable, 0, sizeof(variable));
    if (thread_locals_size(file) && elf_file_word_size(file) == 8)
        variable = thread_local_named(file, read_string(in));
    put_struct(reply, &variable);
    return NULL;
}

static struct open_file *find_open(const struct open_files *files, uint32_t handle)
{
    vector_each (file, files)
        if (file->handle == handle)
            return file;
    return NULL;
}

static struct error *add_open(struct open_files *files, uint32_t handle, int fd, const char *path,
                              struct cache_files cache)
{
    struct debug_files debug_files = {ask_for_file, .cache = cache};
    struct open_file fresh = {handle, NULL, assembly_open(fd, path, &debug_files), NULL};
    if (!fresh.assembly)
        TRY(symbolizer_open(fd, path, &debug_files, &fresh.symbolizer));
    fresh.bundle = bundle_open(fd, path, &debug_files);
    vector_push(files, fresh);
    return NULL;
}

static void name_methods(struct assembly *assembly, struct reader *in, bool skips_lines, struct buffer *reply)
{
    if (skips_lines)
        assembly_skip_lines(assembly);
    while (reader_left(in)) {
        struct source_frame frame = assembly_lookup(assembly, read_u64(in));
        put_source_frames(reply, &frame, 1);
    }
    assembly_rest(assembly);
}

static struct error *name(struct open_files *files, struct reader *in, int fd, struct buffer *reply)
{
    uint32_t handle = (uint32_t)read_uleb(in);
    bool is_last = read_uleb(in);
    bool skips_dwarf = read_uleb(in);
    struct cache_files cache = read_cache(in);
    enum position_kind kind = read_uleb(in);
    const char *path = read_string(in);
    if (!find_open(files, handle))
        TRY(add_open(files, handle, fd, path, cache));
    if (find_open(files, handle)->assembly) {
        name_methods(find_open(files, handle)->assembly, in, skips_dwarf, reply);
        return NULL;
    }
    struct symbolizer *symbolizer = find_open(files, handle)->symbolizer;
    struct bundle *bundle = find_open(files, handle)->bundle;
    if (skips_dwarf)
        symbolizer_skip_dwarf(symbolizer);
    if (skips_dwarf && bundle)
        bundle_skip_lines(bundle);
    while (reader_left(in)) {
        uint64_t position = read_u64(in);
        struct source_frame method;
        const struct source_frame *frames = &method;
        bool is_method = bundle && kind != BY_ADDRESS && bundle_lookup(bundle, position, &method);
        size_t count = is_method ? 1 : symbolizer_lookup(symbolizer, position, kind, &frames);
        put_source_frames(reply, frames, count);
    }
    if (is_last)
        symbolizer_rest(symbolizer);
    if (is_last && bundle)
        bundle_rest(bundle);
    return NULL;
}

static void forget(struct open_files *files, struct reader *in)
{
    struct open_file *file = find_open(files, (uint32_t)read_uleb(in));
    if (file) {
        if (file->assembly)
            assembly_close(file->assembly);
        else
            symbolizer_close(file->symbolizer);
        if (file->bundle)
            bundle_close(file->bundle);
        vector_remove(files, file);
        malloc_trim(0);
    }
}

static void serve(struct open_files *files, const struct message *request, struct buffer *reply)
{
    struct reader in = message_reader(request);
    uint8_t type = read_u8(&in);
    buffer_uleb(reply, REPLY_DONE);
    scoped(error) struct error *error = NULL;
    if (type == ASK_INSPECT)
        inspect(request->fd, &in, reply);
    else if (type == ASK_NAMES)
        error = name(files, &in, request->fd, reply);
    else if (type == ASK_FUNCTION)
        error = find_function(request->fd, &in, reply);
    else if (type == ASK_THREAD_LOCAL)
        error = find_variable(request->fd, &in, reply);
    else if (type == ASK_ANALYSE && reader_left(&in) == CODE_WINDOW_SIZE)
        analyse(in, reply);
    else
        forget(files, &in);
    if (error) {
        reply->count = 0;
        buffer_uleb(reply, REPLY_FAILED);
        buffer_string(reply, error->message);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        sandbox_limit_memory(strtoul(argv[1], NULL, 10));
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
    if (error_report(sandbox_enter()))
        return EXIT_FAILURE;
    struct open_files files = {0};
    vector_reserve(&files, 1);
    for (;;) {
        scoped(message) struct message request = EMPTY_MESSAGE;
        scoped(vector) struct buffer reply = {0};
        if (channel_receive(HELPER_CHANNEL, &request, NO_DEADLINE))
            _exit(EXIT_SUCCESS);
        serve(&files, &request, &reply);
        if (channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE))
            _exit(EXIT_SUCCESS);
    }
}
