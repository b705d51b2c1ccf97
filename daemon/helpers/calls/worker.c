#include "daemon/helpers/calls/worker.h"

#include <sys/param.h>

#include "common/clock.h"

#define INSPECT_DEADLINE (20 * SECOND)
#define NAMES_DEADLINE (60 * SECOND)

enum {
    OFFSETS_PER_REQUEST = 256 /* so that each reply reuses the memory of the last */
};

static int open_wanted(const struct debug_files *files, uint8_t type, struct reader *request)
{
    uint64_t first = read_uleb(request);
    return type == REPLY_NEEDS_FILE ? files->open(files->context, read_string(request), (unsigned)first)
                                    : files->cache.open(files->cache.context, first, read_uleb(request));
}

/* Hands over the files that the worker asks for until it has its answer. */
static struct error *await(struct helper *worker, int64_t time_limit, const struct debug_files *debug_files,
                           struct message *reply, struct reader *answer)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + time_limit;
    TRY(helper_receive(worker, reply, deadline));
    for (;;) {
        *answer = message_reader(reply);
        uint8_t type = read_u8(answer);
        if (type == REPLY_DONE)
            return NULL;
        if (!(type == REPLY_NEEDS_FILE && debug_files->open) && !(type == REPLY_NEEDS_CACHE && debug_files->cache.open))
            return error_new("%s", read_string(answer));
        int64_t asked = clock_now(CLOCK_MONOTONIC);
        scoped(fd) int file = open_wanted(debug_files, type, answer);
        scoped(vector) struct buffer result = {0};
        buffer_uleb(&result, (unsigned)errno);
        if (file >= 0)
            deadline += clock_now(CLOCK_MONOTONIC) - asked; /* a download is not the worker's delay */
        TRY(helper_call(worker, &result, file, reply, deadline));
    }
}

static struct error *ask(struct helper *worker, const struct buffer *request, int fd, struct message *reply,
                         struct reader *answer)
{
    TRY(helper_send(worker, request, fd, clock_now(CLOCK_MONOTONIC) + INSPECT_DEADLINE));
    return await(worker, INSPECT_DEADLINE, &(struct debug_files){0}, reply, answer);
}

struct error *worker_inspect(struct helper *worker, int fd, struct inspection *out)
{
    scoped(vector) struct buffer request = {0};
    buffer_uleb(&request, ASK_INSPECT);
    buffer_uleb(&request, out->skips_table);
    buffer_uleb(&request, out->cache.open != NULL);
    TRY(helper_send(worker, &request, fd, clock_now(CLOCK_MONOTONIC) + INSPECT_DEADLINE));
    TRY(await(worker, INSPECT_DEADLINE, &(struct debug_files){.cache = out->cache}, &out->reply, &out->chunks));
    get_struct(&out->chunks, &out->facts);
    out->facts.build_id[BUILD_ID_TEXT_SIZE - 1] = out->facts.layout[LAYOUT_TEXT_SIZE - 1] = 0;
    return out->chunks.overrun || reader_left(&out->chunks) % sizeof(struct chunk) ? error_new("bad reply") : NULL;
}

struct error *worker_analyse(struct helper *worker, struct reader window, struct code_page *out)
{
    scoped(vector) struct buffer request = {0};
    scoped(message) struct message reply = EMPTY_MESSAGE;
    buffer_uleb(&request, ASK_ANALYSE);
    buffer_append(&request, window.at, reader_left(&window));
    struct reader answer;
    TRY(ask(worker, &request, -1, &reply, &answer));
    get_struct(&answer, out);
    return answer.overrun ? error_new("bad reply") : NULL;
}

struct error *worker_find_function(struct helper *worker, int fd, const char *name, bool wants_returns,
                                   struct function_offsets *out)
{
    scoped(vector) struct buffer request = {0};
    scoped(message) struct message reply = EMPTY_MESSAGE;
    buffer_uleb(&request, ASK_FUNCTION);
    buffer_string(&request, name);
    buffer_uleb(&request, wants_returns);
    struct reader answer;
    TRY(ask(worker, &request, fd, &reply, &answer));
    while (reader_left(&answer) && !answer.overrun)
        vector_push(out, read_uleb(&answer));
    return answer.overrun ? error_new("bad reply") : NULL;
}

struct error *worker_find_thread_local(struct helper *worker, int fd, const char *name,
                                       struct thread_local_variable *out)
{
    scoped(vector) struct buffer request = {0};
    scoped(message) struct message reply = EMPTY_MESSAGE;
    buffer_uleb(&request, ASK_THREAD_LOCAL);
    buffer_string(&request, name);
    struct reader answer;
    TRY(ask(worker, &request, fd, &reply, &answer));
    get_struct(&answer, out);
    return answer.overrun ? error_new("bad reply") : NULL;
}

void put_source_frame(struct buffer *out, const struct source_frame *frame)
{
    const char *texts[] = {frame->name,           frame->instance,        frame->linkage_name,
                           frame->namespace_name, frame->definition_file, frame->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_string(out, texts[i]);
    buffer_uleb(out, frame->definition_line);
    buffer_uleb(out, frame->line);
    buffer_uleb(out, frame->is_unnamed);
    buffer_uleb(out, frame->file_md5);
}

void get_source_frame(struct reader *in, struct source_frame *frame)
{
    const char **texts[] = {&frame->name,           &frame->instance,        &frame->linkage_name,
                            &frame->namespace_name, &frame->definition_file, &frame->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = read_string(in);
    frame->definition_line = (uint32_t)read_uleb(in);
    frame->line = (uint32_t)read_uleb(in);
    frame->is_unnamed = read_uleb(in);
    frame->file_md5 = read_uleb(in);
}

void put_source_frames(struct buffer *out, const struct source_frame *frames, size_t count)
{
    buffer_uleb(out, count);
    for (size_t i = 0; i < count; i++)
        put_source_frame(out, &frames[i]);
}

size_t get_source_frames(struct reader *in, struct source_frame frames[INLINE_DEPTH_MAX])
{
    uint64_t count = read_uleb(in);
    for (size_t i = 0; i < MIN(count, INLINE_DEPTH_MAX); i++)
        get_source_frame(in, &frames[i]);
    return in->overrun || count > INLINE_DEPTH_MAX ? 0 : count;
}

static struct error *visit_names(struct reader in, size_t first, size_t end, names_visitor *visit, void *context)
{
    struct source_frame frames[INLINE_DEPTH_MAX];
    for (size_t index = first; index < end; index++) {
        size_t count = get_source_frames(&in, frames);
        if (!count)
            return error_new("bad reply");
        visit(context, index, frames, count);
    }
    return NULL;
}

static struct error *send_offsets(struct helper *worker, const struct name_request *request, size_t first)
{
    if (first == request->count)
        return NULL;
    size_t count = MIN(OFFSETS_PER_REQUEST, request->count - first);
    scoped(vector) struct buffer bytes = {0};
    buffer_uleb(&bytes, ASK_NAMES);
    buffer_uleb(&bytes, request->handle);
    buffer_uleb(&bytes, first + count == request->count);
    buffer_uleb(&bytes, request->skips_dwarf);
    buffer_uleb(&bytes, request->debug_files.cache.open != NULL);
    buffer_uleb(&bytes, request->kind);
    buffer_string(&bytes, request->path);
    buffer_append(&bytes, request->offsets + first, count * sizeof(*request->offsets));
    return helper_send(worker, &bytes, request->fd, clock_now(CLOCK_MONOTONIC) + NAMES_DEADLINE);
}

/* The worker goes on to the next offsets while these are visited. */
struct error *worker_name(struct helper *worker, const struct name_request *request, names_visitor *visit,
                          void *context)
{
    scoped(message) struct message reply = EMPTY_MESSAGE;
    TRY(send_offsets(worker, request, 0));
    for (size_t first = 0, end; first < request->count; first = end) {
        end = MIN(first + OFFSETS_PER_REQUEST, request->count);
        struct reader answer;
        TRY(await(worker, NAMES_DEADLINE, &request->debug_files, &reply, &answer));
        TRY(send_offsets(worker, request, end));
        struct error *error = visit_names(answer, first, end, visit, context);
        if (error) {
            helper_stop(worker);
            return error;
        }
    }
    return NULL;
}

void worker_forget(struct helper *worker, uint32_t handle)
{
    if (worker->channel < 0)
        return;
    scoped(vector) struct buffer request = {0};
    scoped(message) struct message reply = EMPTY_MESSAGE;
    buffer_uleb(&request, ASK_FORGET);
    buffer_uleb(&request, handle);
    error_free(ask(worker, &request, -1, &reply, &(struct reader){0}));
}
