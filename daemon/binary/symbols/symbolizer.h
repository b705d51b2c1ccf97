/* Names the code of one untrusted ELF file. It opens nothing itself, so it runs in the sandbox. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "daemon/binary/elf/cached_bytes.h"

enum {
    INLINE_DEPTH_MAX = 256
};

/* Every text is "" where unknown, and every line 0. */
struct source_frame {
    const char *name;            /* qualified, without parameters or template arguments: `std::vector::push_back` */
    const char *instance;        /* all that tells overloads and instances apart; "" if the name already does */
    const char *linkage_name;    /* the mangled symbol; "" if it is the name */
    const char *namespace_name;  /* `std::vector` */
    const char *definition_file; /* where the function is defined */
    uint32_t definition_line;
    const char *file; /* where this frame is in it */
    uint32_t line;
    bool is_unnamed;   /* no symbol covers it, so its name is `module+0xSTART` */
    uint64_t file_md5; /* the first 8 bytes of the file's checksum in DWARF 5, or 0 */
};

/* How a symbolizer gets the debug files that it would like to see. It checks that they match. */
struct debug_files {
    /* A descriptor for the caller to close, or -1. `attempt` counts from 0 through the roots in which the absolute
     * path may lie; errno is ERANGE once there are no more. */
    int (*open)(void *context, const char *path, unsigned attempt);
    void *context;
    struct cache_files cache; /* for their sections, once inflated */
};

struct symbolizer;

/* `path` is where the file was when it ran. The descriptor stays the caller's; `debug_files` is copied, and may be
 * called during any lookup. */
struct error *symbolizer_open(int fd, const char *path, const struct debug_files *debug_files, struct symbolizer **out);
void symbolizer_close(struct symbolizer *symbolizer);
DEFINE_CLEANUP(symbolizer, struct symbolizer *, symbolizer_close)

/* Leaves the file's DWARF unread: frames get the names of symbols, with no lines or inlined calls. */
void symbolizer_skip_dwarf(struct symbolizer *symbolizer);

enum position_kind {
    BY_OFFSET,  /* in the file */
    BY_ADDRESS, /* as linked; all that a debug file knows */
    BY_EITHER,  /* an offset, unless no number could be both and this one is an address */
};

/* The frames at a position, innermost first: at least one, valid until the next call. */
size_t symbolizer_lookup(struct symbolizer *symbolizer, uint64_t position, enum position_kind kind,
                         const struct source_frame **frames);

/* Called between batches: gives back the memory that is cheap to get again. */
void symbolizer_rest(struct symbolizer *symbolizer);
