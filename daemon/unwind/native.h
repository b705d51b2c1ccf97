/* The BPF program's unwinder, run as plain C on a copy of what it would have read. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

struct unwind_source {
    bool (*read_word)(void *context, u64 address, u64 *word);
    bool (*find_mapping)(void *context, u64 address, struct code_range *range, struct table *table);
    /* The chunk must stay valid until the next call. */
    const struct chunk *(*find_chunk)(void *context, struct chunk_key key);
    void *context;
};

struct unwind_host;

/* A host remembers rules by table id and offset. Free it with free(). */
struct unwind_host *unwind_host_new(void);

/* Adds to the `*depth` frames, of FRAMES_MAX, that are there. */
enum stack_end unwind_natively(struct unwind_host *host, const struct unwind_source *source,
                               const struct frame_state *state, u64 *frames, u32 *depth);

/* The bits of a return address that are not a signature. */
u64 code_address_mask(void);
