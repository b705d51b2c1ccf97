/* fprof-jit MEMORY: names generated code from the perf maps and jitdump files that it is lent, inside a sandbox. */
#include <malloc.h>

#include "daemon/binary/jit/jit_frames.h"
#include "daemon/binary/jit/jit_indexes.h"
#include "daemon/helpers/calls/jit_reader.h"
#include "daemon/helpers/sandbox/sandbox.h"

enum {
    /* A larger index has a mapping of its own, so it grows without a copy and leaves no hole in the heap. */
    MMAP_THRESHOLD = 128 << 10,
    OWN_MEMORY = 512 << 10 /* for messages, and the libraries' data */
};

static void keep_indexes(struct jit_indexes *indexes, struct reader in)
{
    scoped(id_map) struct id_map known = {0};
    scoped(id_map) struct id_map busy = {0};
    while (reader_left(&in)) {
        struct jit_process_state state;
        get_struct(&in, &state);
        id_map_set(&known, state.process, 1);
        if (state.is_busy)
            id_map_set(&busy, state.process, 1);
    }
    jit_indexes_keep(indexes, &known, &busy);
}

static struct error *send_names(struct jit_indexes *indexes, struct reader in, int fd)
{
    struct jit_file file;
    get_struct(&in, &file);
    struct jit_index *index = jit_indexes_refresh(indexes, &file, fd);
    scoped(vector) struct buffer reply = {0};
    buffer_uleb(&reply, index->dump.map.read_size);
    buffer_uleb(&reply, jit_index_is_partial(index));

    scoped(vector) struct buffer name = {0};
    scoped(vector) struct buffer frame = {0};
    scoped(jit_name_parts) struct jit_name_parts parts = {0};
    while (reader_left(&in) && reply.count < JIT_REPLY_SIZE) {
        struct jit_address code;
        get_struct(&in, &code);
        frame.count = 0;
        if (jit_index_name(index, fd, &code, &name)) {
            struct source_frame parsed = jit_frame_parse(buffer_text(&name), &parts);
            put_source_frame(&frame, &parsed);
        }
        buffer_uleb(&reply, frame.count);
        buffer_append(&reply, frame.at, frame.count);
    }
    return channel_send(HELPER_CHANNEL, &reply, -1, NO_DEADLINE);
}

int main(int argc, char **argv)
{
    size_t memory_max = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (!memory_max)
        return error_report(error_new("only fprofd starts this program"));
    sandbox_limit_memory(memory_max);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TOP_PAD, 0);
    if (error_report(sandbox_enter()))
        return EXIT_FAILURE;
    /* An eighth is for holes in the heap, and for the second table that an index has while it shrinks. */
    struct jit_indexes indexes = {.memory_max = memory_max - memory_max / 8 - OWN_MEMORY};
    for (;;) {
        /* The descriptor is closed with the request, so the reader never keeps a filesystem from being unmounted. */
        scoped(message) struct message request = EMPTY_MESSAGE;
        if (channel_receive(HELPER_CHANNEL, &request, NO_DEADLINE))
            _exit(EXIT_SUCCESS);
        struct reader in = message_reader(&request);
        if (read_u8(&in) == ASK_KEEP_INDEXES)
            keep_indexes(&indexes, in);
        else if (send_names(&indexes, in, request.fd))
            _exit(EXIT_SUCCESS);
    }
}
