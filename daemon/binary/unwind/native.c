#include "daemon/binary/unwind/native.h"

#include "bpf/runtimes/walkers.h"
#include "common/memory.h"

struct unwind_host {
    struct unwinder unwinder;
    const struct unwind_source *source;
    u64 *frames;
    struct runtime_walk walk;
    struct code_note note;
};

INLINE struct unwinder *unwinder_of(struct unwind_host *host)
{
    return &host->unwinder;
}

INLINE u64 *frames_of(struct unwind_host *host)
{
    return host->frames;
}

INLINE const struct chunk *find_chunk(struct unwind_host *host, struct chunk_key key)
{
    return host->source->find_chunk(host->source->context, key);
}

SUBPROGRAM int read_stack_word(struct unwind_host *host, u64 address)
{
    return address % 8 == 0 && host->source->read_word(host->source->context, address, &host->unwinder.word);
}

SUBPROGRAM int find_code_mapping(struct unwind_host *host, u64 address)
{
    struct code_mapping *mapping = &host->unwinder.mapping;
    return host->source->find_mapping(host->source->context, address, &mapping->range, &mapping->table);
}

INLINE struct runtime_walk *walk_of(struct unwind_host *host)
{
    return &host->walk;
}

INLINE struct code_note *note_of(struct unwind_host *host)
{
    return &host->note;
}

INLINE int read_memory(struct unwind_host *host, void *to, u64 address, u64 size)
{
    return host->source->read_memory(host->source->context, to, address, size);
}

INLINE const struct runtime *find_runtime(struct unwind_host *host, u64 key)
{
    static const struct runtime none;
    return host->source->find_runtime ? host->source->find_runtime(host->source->context, key) : &none;
}

SUBPROGRAM int is_news(struct unwind_host *host, u64 frame)
{
    return host->source->is_news(host->source->context, frame);
}

SUBPROGRAM int send_note(struct unwind_host *host)
{
    host->note.head.record = (struct record){RECORD_CODE, 0, (host->note.head.record.size + 7) & ~7U};
    host->source->take_note(host->source->context, &host->note.head);
    return 0;
}

bool unwind_host_has_gathered(const struct unwind_host *host)
{
    return host->walk.pending.placed;
}

u64 code_address_mask(void)
{
#ifdef ARCH_ARM64
    /* XPACLRI, which does nothing on a CPU without signatures. Bit 55 tells user addresses from the kernel's. */
    register u64 link __asm__("x30") = (1UL << 55) - 1;
    __asm__("hint #7" : "+r"(link));
    return link;
#else
    return ~0UL;
#endif
}

struct unwind_host *unwind_host_new(void)
{
    struct unwind_host *host = xcalloc(1, sizeof(*host));
    host->unwinder.address_mask = code_address_mask();
    return host;
}

enum stack_end unwind_natively(struct unwind_host *host, const struct unwind_source *source,
                               const struct frame_state *state, u64 *frames, u32 *depth)
{
    struct unwinder *u = &host->unwinder;
    host->source = source;
    host->frames = frames;
    u->state = *state;
    u->mapping = (struct code_mapping){0};
    u->depth = *depth;
    u->depth_max = USER_FRAMES_MAX;
    for (u32 i = 0; i < *depth; i++)
        u->depth_max += frame_origin(frames[i]) == FRAME_KERNEL;
    start_runtime_walk(host, source->process, source->generation);
    if (source->pending)
        host->walk.pending = *source->pending;
    enum stack_end end = STACK_GOES_ON;
    for (int step = 0; end == STACK_GOES_ON; step++)
        end = step < STEPS_MAX ? take_step(host) : STACK_INCOMPLETE;
    finish_runtime_walk(host, end);
    *depth = u->depth;
    return end;
}
