#include "daemon/helpers/calls/jit_reader.h"

void jit_reader_keep(struct helper *reader, const struct jit_process_state *processes, size_t count, int64_t deadline)
{
    if (reader->channel < 0)
        return;
    scoped(vector) struct buffer request = {0};
    buffer_uleb(&request, ASK_KEEP_INDEXES);
    buffer_append(&request, processes, count * sizeof(*processes));
    /* A failure stops the reader, and the next has no indexes to drop. */
    error_free(helper_send(reader, &request, -1, deadline));
}

static bool is_one_frame(struct reader in)
{
    size_t size = reader_left(&in);
    struct source_frame frame;
    get_source_frame(&in, &frame);
    return size <= JIT_FRAME_SIZE_MAX && !in.overrun && !reader_left(&in) && *frame.name;
}

/* Moves `next` past the addresses that were answered. False if the reply is malformed. */
static bool visit_reply(struct reader in, const struct jit_lookup *lookup, size_t *next, struct jit_progress *out)
{
    out->read_size = (uint32_t)read_uleb(&in);
    out->is_partial = read_u8(&in);
    do {
        struct reader frame = read_part(&in, read_uleb(&in));
        if (in.overrun || *next == lookup->count || (reader_left(&frame) && !is_one_frame(frame)))
            return false;
        if (reader_left(&frame))
            lookup->visit(lookup->context, *next, frame);
        ++*next;
    } while (reader_left(&in));
    return true;
}

struct error *jit_reader_name(struct helper *reader, const struct jit_lookup *lookup, struct jit_progress *out)
{
    scoped(vector) struct buffer request = {0};
    scoped(message) struct message reply = EMPTY_MESSAGE;
    for (size_t next = 0; next < lookup->count;) {
        request.count = 0;
        buffer_uleb(&request, ASK_JIT_NAMES);
        put_struct(&request, &lookup->file);
        buffer_append(&request, lookup->addresses + next, (lookup->count - next) * sizeof(*lookup->addresses));
        TRY(helper_call(reader, &request, lookup->fd, &reply, lookup->deadline));
        if (!visit_reply(message_reader(&reply), lookup, &next, out)) {
            helper_stop(reader);
            return error_new("%s: bad reply", reader->program);
        }
    }
    return NULL;
}
