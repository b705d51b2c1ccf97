/* Requests to the sandboxed worker, which alone parses binaries. Its replies are as untrusted as its input. */
#pragma once

#include "daemon/binary/symbols/symbolizer.h"
#include "daemon/binary/unwind/code_blocks.h"
#include "daemon/binary/unwind/table.h"
#include "daemon/helpers/calls/helper.h"

#define WORKER HELPER("fprof-worker")

/* The first byte of each message. */
enum worker_message {
    ASK_INSPECT, /* whether to skip the table, whether there is a cache; with a descriptor */
    ASK_NAMES, /* handle, whether it is the last for now, skips_dwarf, has a cache, kind, path, offsets; a descriptor */
    ASK_FORGET,        /* handle */
    ASK_FUNCTION,      /* name; with a descriptor */
    ASK_THREAD_LOCAL,  /* likewise */
    ASK_ANALYSE,       /* a window of generated code */
    REPLY_DONE,        /* what was asked for */
    REPLY_FAILED,      /* a text */
    REPLY_NEEDS_FILE,  /* attempt, path; answered by errno, with a descriptor, and then the work goes on */
    REPLY_NEEDS_CACHE, /* key, size; answered likewise */
};

enum {
    LAYOUT_TEXT_SIZE = 256
};

struct file_facts {
    uint64_t content_hash; /* 0 if it is neither an ELF file nor an assembly */
    char build_id[BUILD_ID_TEXT_SIZE];
    char layout[LAYOUT_TEXT_SIZE]; /* as a stored module has it */
    bool has_dwarf, has_symbol_table, has_unknown_go_table, is_unknown_interpreter;
    bool has_v8;
    bool is_ready_to_run; /* .NET's precompiled code, in a form that gets no table. It keeps frame pointers. */
    struct table table;
    struct runtime runtime;
};

struct inspection {
    bool skips_table; /* these two are set by the caller */
    struct cache_files cache;
    struct file_facts facts;
    struct reader chunks;
    struct message reply;
};

struct error *worker_inspect(struct helper *worker, int fd, struct inspection *out);

/* Runs code_page_analyse. */
struct error *worker_analyse(struct helper *worker, struct reader window, struct code_page *out);

struct function_offsets {
    VECTOR_FIELDS(uint64_t);
};

/* Adds where in the file an exported function starts, if there is one, and then if asked, where it returns. */
struct error *worker_find_function(struct helper *worker, int fd, const char *name, bool wants_returns,
                                   struct function_offsets *out);

/* The variable's model is TLS_NONE if the file does not define it. */
struct error *worker_find_thread_local(struct helper *worker, int fd, const char *name,
                                       struct thread_local_variable *out);

struct name_request {
    uint32_t handle; /* the worker keeps its indexes of the file under this number */
    int fd;
    const char *path;
    const uint64_t *offsets;
    size_t count;
    struct debug_files debug_files;
    enum position_kind kind; /* of the offsets */
    bool skips_dwarf;
};

/* Gets the frames, innermost first, of each offset in turn. */
typedef void names_visitor(void *context, size_t index, const struct source_frame *frames, size_t count);

/* After an error, some offsets may have been visited. */
struct error *worker_name(struct helper *worker, const struct name_request *request, names_visitor *visit,
                          void *context);
void worker_forget(struct helper *worker, uint32_t handle);

void put_source_frame(struct buffer *out, const struct source_frame *frame);
void get_source_frame(struct reader *in, struct source_frame *frame);
/* An inline chain as bytes. Reading gives its length, or 0 if it is malformed. */
void put_source_frames(struct buffer *out, const struct source_frame *frames, size_t count);
size_t get_source_frames(struct reader *in, struct source_frame frames[INLINE_DEPTH_MAX]);
