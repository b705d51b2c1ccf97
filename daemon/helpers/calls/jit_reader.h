/* Requests to fprof-jit, which alone reads perf maps and jitdump files. Its replies are as untrusted as its input. */
#pragma once

#include "daemon/binary/jit/jit_file.h"
#include "daemon/helpers/calls/worker.h"

#define JIT_READER HELPER("fprof-jit")

/* The first byte of each request. */
enum jit_request {
    /* Each struct jit_process_state. It has no reply. */
    ASK_KEEP_INDEXES,
    /*
     * A struct jit_file and each struct jit_address; with a descriptor. The reply has the size that was read, whether
     * that is partial, and for the first addresses, at least one, the size of a source frame or 0, and then the frame.
     */
    ASK_JIT_NAMES
};

enum {
    JIT_ADDRESSES_MAX = 1024,
    JIT_REPLY_SIZE = 48 << 10, /* after which no more addresses are answered */
    JIT_FRAME_SIZE_MAX = 8 * CODE_NAME_MAX
};

struct jit_process_state {
    uint64_t process;
    bool is_busy; /* it is about to be asked for */
};

/* The reader drops its indexes of all other processes. This starts no reader. */
void jit_reader_keep(struct helper *reader, const struct jit_process_state *processes, size_t count, int64_t deadline);

struct jit_lookup {
    struct jit_file file;
    int fd;
    const struct jit_address *addresses;
    size_t count; /* up to JIT_ADDRESSES_MAX */
    int64_t deadline;
    /* Gets each address that has a name, with bytes that hold exactly one source frame. */
    void (*visit)(void *context, size_t index, struct reader frame);
    void *context;
};

struct jit_progress {
    uint32_t read_size;
    bool is_partial; /* the file is too large to be indexed whole */
};

/* After an error, some addresses may have been visited, and the reader has been stopped. */
struct error *jit_reader_name(struct helper *reader, const struct jit_lookup *lookup, struct jit_progress *out);
