#include "daemon/pipeline/runtime_names.h"

#include "common/budget.h"
#include "common/hash.h"
#include "daemon/capture/records.h"
#include "daemon/capture/sampler_runtimes.h"
#include "daemon/runtimes/runtime.h"

/* Two generations of notes are kept, because samples that are under way may need the previous one. */
#define GENERATION_AGE_MAX MINUTE

enum {
    HIDDEN = UINT32_MAX,
    NO_NOTE = UINT32_MAX - 1,
    LOCATIONS_MAX = 1 << 17
};

struct notes {
    struct buffer records;
    struct id_map place_of_code; /* in words, plus 1 */
};

struct runtime_names {
    struct sampler *sampler;
    struct store_writer *store;
    struct generated_names *generated;
    u32 generation;
    int64_t began; /* when the current generation got its first note */
    struct notes notes[2];
    struct id_map location_of_frame;
    struct runtime_function functions[CHAIN_MAX];
};

struct runtime_names *runtime_names_new(struct sampler *sampler, struct store_writer *store,
                                        struct generated_names *generated)
{
    struct runtime_names *names = xcalloc(1, sizeof(*names));
    *names = (struct runtime_names){sampler, store, generated, .generation = sampler_start_code_generation(sampler)};
    return names;
}

static void empty(struct notes *notes)
{
    vector_free(&notes->records);
    id_map_free(&notes->place_of_code);
}

void runtime_names_forget_ids(struct runtime_names *names)
{
    id_map_free(&names->location_of_frame);
}

void runtime_names_free(struct runtime_names *names)
{
    empty(&names->notes[0]);
    empty(&names->notes[1]);
    runtime_names_forget_ids(names);
    for (size_t i = 0; i < CHAIN_MAX; i++)
        runtime_function_cleanup(&names->functions[i]);
    free(names);
}

void runtime_names_add(struct runtime_names *names, const struct code_record *record)
{
    struct notes *notes = &names->notes[record->generation % 2];
    uint32_t fresh = (uint32_t)(notes->records.count / sizeof(u64)) + 1;
    if (record->generation == names->generation && !notes->records.count)
        names->began = clock_now(CLOCK_MONOTONIC);
    if (id_map_intern(&notes->place_of_code, code_key(record->process, record->frame), fresh) == fresh)
        records_append(&notes->records, &record->record);
}

void runtime_names_sweep(struct runtime_names *names)
{
    size_t size = names->notes[names->generation % 2].records.count;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (size < budget_share(SHARE_CODE_NOTES) / 2 && now - names->began < GENERATION_AGE_MAX)
        return;
    empty(&names->notes[(names->generation + 1) % 2]);
    runtime_names_forget_ids(names);
    names->began = now;
    if (size)
        names->generation = sampler_start_code_generation(names->sampler);
}

static const struct code_record *find_note(const struct runtime_names *names, u64 process, u64 frame)
{
    for (u32 age = 0; age < 2; age++) {
        const struct notes *notes = &names->notes[(names->generation + age) % 2];
        uint32_t place = id_map_get(&notes->place_of_code, code_key(process, frame));
        if (place)
            return (const void *)(notes->records.at + (place - 1) * sizeof(u64));
    }
    return NULL;
}

/* Sets the line too. False if there is no note. */
static bool describe(const struct runtime_names *names, u64 process, u64 frame, struct runtime_function *out,
                     uint32_t *line)
{
    const struct code_record *note = find_note(names, process, frame - frame_position(frame));
    runtime_function_clear(out);
    if (!note || !runtime_support(note->runtime))
        return false;
    struct code_parts code = code_parts_of(note);
    runtime_support(note->runtime)->describe(&code, out);
    out->is_approximate = note->is_approximate;
    *line = runtime_support(note->runtime)->find_line(&code, frame_position(frame));
    return true;
}

static uint64_t hash_frame(struct runtime_function *function, uint32_t line, uint64_t hash)
{
    hash = hash_string(buffer_text(function->instance.count ? &function->instance : &function->name), hash);
    return hash_string(buffer_text(&function->file), mix(hash, pair_key(function->first_line, line)));
}

/* Its functions are those of `names`, in the same order. */
struct inline_chain {
    struct runtime_names *names;
    struct frame frames[CHAIN_MAX]; /* only their lines are set at first */
    uint32_t count;
};

static uint32_t add_chain(struct store_writer *store, void *context, uint32_t module, uint64_t key)
{
    struct inline_chain *chain = context;
    for (uint32_t i = 0; i < chain->count; i++) {
        struct runtime_function *function = &chain->names->functions[i];
        struct frame *frame = &chain->frames[i];
        frame->file = store_add_file(store, buffer_text(&function->file));
        frame->function =
            store_add_function(store, &(struct function){buffer_text(&function->name), buffer_text(&function->instance),
                                                         "", buffer_text(&function->namespace_name), module,
                                                         frame->file, function->first_line, false});
    }
    return store_set_location(store, &(struct location){module, chain->count, chain->frames, key, false});
}

static uint32_t store_chain(struct runtime_names *names, struct inline_chain *chain)
{
    struct generated_name name = {names->functions[0].origin, buffer_text(&names->functions[0].module), 0,
                                  names->functions[0].is_approximate};
    for (uint32_t i = 0; i < chain->count; i++)
        name.key = hash_frame(&names->functions[i], chain->frames[i].line, name.key) | NO_OFFSET;
    return generated_location(names->generated, &name, add_chain, chain);
}

static uint32_t name_frame(struct runtime_names *names, u64 process, u64 frame)
{
    struct reader parts = reader_of(&frame, sizeof(frame));
    if (frame_origin(frame) == FRAME_CHAIN) {
        const struct code_record *note = find_note(names, process, frame);
        parts = note ? code_parts_of(note).at[0] : reader_of(NULL, 0);
    }
    struct inline_chain chain = {names, .count = (uint32_t)(reader_left(&parts) / sizeof(u64))};
    if (!chain.count || chain.count > CHAIN_MAX)
        return NO_NOTE;
    for (uint32_t i = chain.count; i--;)
        if (!describe(names, process, read_u64(&parts), &names->functions[i], &chain.frames[i].line))
            return NO_NOTE;
    return names->functions[0].name.count ? store_chain(names, &chain) : HIDDEN;
}

bool runtime_location(struct runtime_names *names, u64 process, u64 frame, uint32_t *out)
{
    u64 key = code_key(process, frame);
    uint32_t id = id_map_get(&names->location_of_frame, key);
    if (!id && (id = name_frame(names, process, frame)) && id != NO_NOTE) {
        if (names->location_of_frame.count >= LOCATIONS_MAX)
            id_map_clear(&names->location_of_frame);
        id_map_set(&names->location_of_frame, key, id);
    }
    *out =
        id == NO_NOTE ? store_add_placeholder(names->store, ORIGIN_INTERPRETED, UNKNOWN_MODULE, UNKNOWN_FUNCTION) : id;
    return id != HIDDEN;
}
