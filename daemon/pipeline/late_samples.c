#include "daemon/pipeline/late_samples.h"

#include "common/hash.h"
#include "daemon/capture/records.h"
#include "daemon/unwind/native.h"

/* A host sends one sample's pieces at a time, between those of other hosts. */
struct pieces {
    struct frame_state state;
    VECTOR(struct code_range) ranges;
    VECTOR(struct late_stack_record) stack; /* by address */
};

struct late_samples {
    struct sampler *sampler;
    struct binaries *binaries;
    struct unwind_host *host;
    VECTOR(struct pieces) of_host;
    struct chunk chunk;
    struct {
        struct sample_record sample;
        u64 frames[FRAMES_MAX];
    } finished;
};

struct late_samples *late_samples_new(struct sampler *sampler, struct binaries *binaries)
{
    struct late_samples *late = xcalloc(1, sizeof(*late));
    late->sampler = sampler;
    late->binaries = binaries;
    late->host = unwind_host_new();
    return late;
}

static void drop(struct pieces *pieces)
{
    vector_free(&pieces->ranges);
    vector_free(&pieces->stack);
}

void late_samples_free(struct late_samples *late)
{
    vector_each (pieces, &late->of_host)
        drop(pieces);
    vector_free(&late->of_host);
    free(late->host);
    free(late);
}

static struct pieces *pieces_of(struct late_samples *late, const struct record *record)
{
    vector_pad(&late->of_host, (size_t)record->host + 1);
    return &late->of_host.at[record->host];
}

void late_samples_add_piece(struct late_samples *late, const struct record *piece)
{
    struct pieces *pieces = pieces_of(late, piece);
    if (piece->type == RECORD_LATE_STATE) {
        const struct late_state_record *first = (const struct late_state_record *)piece;
        vector_free(&pieces->stack); /* of a sample that found the ring full half-way */
        if (!first->keeps_ranges)
            vector_free(&pieces->ranges);
        pieces->state = first->state;
    } else if (piece->type == RECORD_LATE_RANGES) {
        const struct late_ranges_record *record = (const struct late_ranges_record *)piece;
        memcpy(vector_extend(&pieces->ranges, LATE_RANGES_PER_RECORD), record->ranges, sizeof(record->ranges));
    } else {
        memcpy(vector_extend(&pieces->stack, 1), piece, sizeof(*pieces->stack.at));
    }
}

static int compare_address_to_piece(const void *key, const void *item)
{
    return COMPARE(*(const u64 *)key & -(u64)LATE_STACK_PIECE, ((const struct late_stack_record *)item)->address);
}

static bool read_word(void *context, u64 address, u64 *word)
{
    struct late_samples *late = context;
    const struct pieces *pieces = pieces_of(late, &late->finished.sample.record);
    const struct late_stack_record *piece =
        pieces->stack.count
            ? bsearch(&address, pieces->stack.at, pieces->stack.count, sizeof(*piece), compare_address_to_piece)
            : NULL;
    if (piece)
        memcpy(word, piece->bytes + address % LATE_STACK_PIECE, sizeof(*word));
    return piece;
}

static bool find_mapping(void *context, u64 address, struct code_range *range, struct table *table)
{
    struct late_samples *late = context;
    vector_each (candidate, &pieces_of(late, &late->finished.sample.record)->ranges) {
        if (address >= candidate->start && address < candidate->end) {
            *range = *candidate;
            return binaries_table(late->binaries, range, &late->finished.sample.task, table);
        }
    }
    return false;
}

/* The kernel has the only copy of a table. */
static const struct chunk *find_chunk(void *context, struct chunk_key key)
{
    struct late_samples *late = context;
    return sampler_read_chunk(late->sampler, key, &late->chunk) ? &late->chunk : NULL;
}

const struct sample_record *late_samples_finish(struct late_samples *late, const struct sample_record *sample)
{
    struct sample_record *whole = memcpy(&late->finished, sample, sample->record.size);
    struct pieces *pieces = pieces_of(late, &sample->record);
    u32 depth = sample->depth;
    struct unwind_source source = {read_word, find_mapping, find_chunk, late};
    whole->end = (u8)unwind_natively(late->host, &source, &pieces->state, late->finished.frames, &depth);
    whole->depth = (u16)depth;
    whole->record.size = sizeof(*whole) + depth * sizeof(u64);
    whole->stack_id = hash_bytes(late->finished.frames, depth * sizeof(u64), sample->stack_id + whole->end);
    bool has_generated_code = false;
    for (u32 i = 0; i < depth; i++)
        has_generated_code |= frame_origin(late->finished.frames[i]) == FRAME_JIT;
    whole->own_pid = has_generated_code ? sample->own_pid : 0;
    vector_free(&pieces->stack);
    return whole;
}
